site_name: Landslip
site_description: Aerial and satellite imagery in, landslide inventory out.
use_directory_urls: false # so that it can be read from a folder, with no server
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # it would come from the network
  navigation_depth: 2
markdown_extensions: [{ toc: { permalink: true } }]
hooks: [scripts/site_pages.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [scripts/site_pages.py]
            show_root_heading: true
            show_source: false
            show_signature: false
            docstring_section_style: list
            docstring_options: { warn_missing_types: false }

nav:
  - index.md
  - The day's job:
      - detect.md
      - merging.md
      - remote.md
      - inventory.md
      - review.md
      - correcting.md
      - learning.md
      - accuracy.md
      - impact.md
      - report.md
  - Research:
      - scoring.md
      - training.md
      - export.md
      - experiments.md
  - Reference:
      - options.md
      - python.md
      - scenes.md
      - outputs.md
      - datasets.md
      - recipes.md
  - Methods and limits:
      - model.md
      - papers.md
      - speed.md
      - limits.md
  - The project:
      - architecture.md
      - changelog.md
      - The model's terms: notice.md
      - Licence: licence.md
