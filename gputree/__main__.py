from gputree.cli import main

raise SystemExit(main())
