frontend.enableServerVersionCheck:
  - value: false
frontend.enableCancelWorkerPollsOnShutdown:
  - value: true
system.enableActivityEagerExecution:
  - value: true
