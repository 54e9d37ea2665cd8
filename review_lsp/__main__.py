from review_lsp.cli import main

main()
