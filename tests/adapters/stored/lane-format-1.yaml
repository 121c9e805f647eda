weight: 4
max_active: 6
reserved_threads: 2
queue_capacity: 256
overflow: discard-oldest
shed_delay: 1s 500ms
max_active_per_key: 1
queue_capacity_per_key: 16
