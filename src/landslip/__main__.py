from landslip.cli import main

main()
