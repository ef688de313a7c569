from foldline.core.engine.process import main

main()
