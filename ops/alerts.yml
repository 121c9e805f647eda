# Prometheus alerts for shiftwork pools. The thresholds are starting points.
# The names are those of an exporter with recommended naming and histogram buckets,
# as in programs/service/src/telemetry.rs.
groups:
  - name: shiftwork
    rules:
      - alert: PoolTurningWorkAway
        expr: |
          sum by (job, pool) (
            rate(executor_task_rejected_total[5m]) + rate(executor_task_shed_total[5m])
            + rate(executor_task_discarded_total[5m]) + rate(executor_task_expired_total[5m])
          ) / sum by (job, pool) (
            rate(executor_task_accepted_total[5m]) + rate(executor_task_rejected_total[5m])
          ) > 0.05
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Pool {{ $labels.pool }} refuses or drops {{ $value | humanizePercentage }} of its tasks"
          description: Add threads if the tasks mostly wait, or processes if they mostly compute.

      # Also sees calls that the pool never refuses itself: those that tower's load_shed gives up,
      # or that run in their caller. A product, not a ratio, because the pool may accept nothing.
      - alert: PoolOutOfRoom
        expr: |
          sum by (job, pool) (rate(executor_task_saturated_total[5m]))
          > 0.05 * sum by (job, pool) (
            rate(executor_task_accepted_total[5m]) + rate(executor_task_rejected_total[5m])
            + rate(executor_task_caller_runs_total[5m])
          )
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanize }} calls a second find no room in pool {{ $labels.pool }}"
          description: Add threads or queue capacity, unless this back-pressure is intended.

      - alert: PoolCallersWaiting
        expr: executor_task_waiting > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} calls are waiting for room in pool {{ $labels.pool }}"
          description: The pool's dump shows what is running. Unused permits take room too.

      # The pool's size includes its lanes' tasks, which use none of its own queue's capacity.
      - alert: PoolQueueNearlyFull
        expr: |
          (
            avg_over_time(executor_queue_size[5m])
              - sum without (lane) (sum_over_time(shiftwork_lane_queued[5m]))
                / count_over_time(executor_queue_size[5m])
            or avg_over_time(executor_queue_size[5m])
          ) / (executor_queue_capacity > 0) > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The queue of pool {{ $labels.pool }} is {{ $value | humanizePercentage }} full"
          description: There is little room left for a burst.

      - alert: PoolQueueWaitHigh
        expr: |
          histogram_quantile(0.99,
            sum by (job, pool, le) (rate(executor_task_wait_seconds_bucket[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Tasks in pool {{ $labels.pool }} wait {{ $value | humanizeDuration }} to start (p99)"
          description: Add threads, or bound the wait with queue_capacity or shed_delay.

      - alert: PoolStalled
        expr: |
          min_over_time(executor_task_active[5m]) > 0
          and rate(executor_task_completed_total[5m]) == 0
          and rate(executor_task_panicked_total[5m]) == 0
          and (
            executor_queue_size > 0 or executor_task_waiting > 0
            or rate(executor_task_saturated_total[5m]) > 0
            or rate(executor_task_rejected_total[5m]) > 0
          )
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Pool {{ $labels.pool }} has more work but completes nothing"
          description: The pool's dump shows what each worker is running.

      # A product, not a ratio, because tasks that ignore their interrupts may never end.
      - alert: PoolTasksOverrunning
        expr: |
          sum by (job, pool) (rate(executor_task_overran_total[5m]))
          > 0.05 * sum by (job, pool) (
            rate(executor_task_completed_total[5m]) + rate(executor_task_panicked_total[5m])
          )
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanize }} tasks a second reach their time limits in pool {{ $labels.pool }}"
          description: Look for what has slowed them, or raise time_limit. The pool's dump shows any that are still running.

      # Here and below, the second half sees what happened before the first scrape: increase cannot.
      - alert: PoolTasksPanicking
        expr: |
          increase(executor_task_panicked_total[10m]) > 0
          or (executor_task_panicked_total > 0
            unless last_over_time(executor_task_panicked_total[1d] offset 10m))
        labels: { severity: warning }
        annotations:
          summary: "Tasks in pool {{ $labels.pool }} have panicked"
          description: The workers carry on. The messages are in the process's log.

      - alert: PoolCannotStartThreads
        expr: |
          increase(executor_thread_spawn_failures_total[10m]) > 0
          or (executor_thread_spawn_failures_total > 0
            unless last_over_time(executor_thread_spawn_failures_total[1d] offset 10m))
        labels: { severity: critical }
        annotations:
          summary: "Pool {{ $labels.pool }} could not start a thread"
          description: Check the process's limits on threads and memory.

  # A small lane's trouble is lost in its pool's totals.
  - name: shiftwork-lanes
    rules:
      - alert: LaneTurningWorkAway
        expr: |
          sum by (job, pool, lane) (
            rate(shiftwork_lane_rejected_total[5m]) + rate(shiftwork_lane_shed_total[5m])
            + rate(shiftwork_lane_discarded_total[5m]) + rate(shiftwork_lane_expired_total[5m])
          ) / sum by (job, pool, lane) (
            rate(shiftwork_lane_accepted_total[5m]) + rate(shiftwork_lane_rejected_total[5m])
          ) > 0.05
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Lane {{ $labels.lane }} of pool {{ $labels.pool }} refuses or drops {{ $value | humanizePercentage }} of its tasks"
          description: Raise its weight or its limits. In a lane with keys, one key may be the only one refused.

      - alert: LaneQueueNearlyFull
        expr: avg_over_time(shiftwork_lane_queued[5m]) / (shiftwork_lane_queue_capacity > 0) > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The queue of lane {{ $labels.lane }} in pool {{ $labels.pool }} is {{ $value | humanizePercentage }} full"
          description: Once it is full, every key is refused.

      - alert: LaneStalled
        expr: |
          min_over_time(shiftwork_lane_queued[5m]) + min_over_time(shiftwork_lane_waiting[5m]) > 0
          and rate(shiftwork_lane_completed_total[5m]) == 0
          and rate(shiftwork_lane_panicked_total[5m]) == 0
          and max_over_time(shiftwork_lane_paused[5m]) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Lane {{ $labels.lane }} of pool {{ $labels.pool }} has more work but completes nothing"
          description: The pool's dump shows what holds its slots, or the workers.

      - alert: LaneTasksOverrunning
        expr: |
          sum by (job, pool, lane) (rate(shiftwork_lane_overran_total[5m]))
          > 0.05 * sum by (job, pool, lane) (
            rate(shiftwork_lane_completed_total[5m]) + rate(shiftwork_lane_panicked_total[5m])
          )
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanize }} tasks a second reach their time limits in lane {{ $labels.lane }} of pool {{ $labels.pool }}"
          description: Look for what has slowed them, or raise time_limit. In a lane with keys, they may all be one key's.

      - alert: LaneLeftPaused
        expr: shiftwork_lane_paused > 0 and shiftwork_lane_queued + shiftwork_lane_waiting > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Lane {{ $labels.lane }} of pool {{ $labels.pool }} is paused, with work waiting"
          description: Nothing in it starts until the program resumes it.
