"""How far a map is from the truth, from a stratified random sample (Olofsson and others, 2014)."""
