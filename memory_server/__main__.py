from memory_server.cli.main import main

main()
