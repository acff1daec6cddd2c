from memory_pipeline.cli.main import main

main()
