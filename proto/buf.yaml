version: v2
lint:
  use: [STANDARD]
  # Services are named for what they are: Backend, Checker, Triage.
  except: [SERVICE_SUFFIX]
breaking:
  use: [FILE]
