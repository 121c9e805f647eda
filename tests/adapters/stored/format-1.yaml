core_threads: 4
max_threads: 16
keep_alive: 1m 30s
core_timeout: true
queue_capacity: 256
growth: threads-first
overflow: caller-runs
wake_order: oldest
shed_delay: 500ms
