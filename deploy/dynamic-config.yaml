frontend.enableServerVersionCheck:
  - value: false
frontend.enableCancelWorkerPollsOnShutdown:
  - value: true
system.enableActivityEagerExecution:
  - value: true
matching.enableFairness:
  - value: true
matching.enableMigration:
  - value: true
