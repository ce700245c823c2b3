version: v2
lint:
  use: [STANDARD]
  # Services are named for what they are: Backend, Checker, Triage.
  except: [SERVICE_SUFFIX]
  # Its names are fixed by gRPC.
  ignore: [grpc]
breaking:
  use: [FILE]
