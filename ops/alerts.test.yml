# Run with: promtool test rules ops/alerts.test.yml
# Each pool, or lane, is one case. Those in exp_samples must fire the alert, and the others must not.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: refused or dropped work
    interval: 1m
    input_series:
      - { series: 'executor_task_accepted_total{pool="refusing-all"}', values: 0x20 }
      - { series: 'executor_task_rejected_total{pool="refusing-all"}', values: 0+60x20 }
      - { series: 'executor_task_shed_total{pool="refusing-all"}', values: 0x20 }
      - { series: 'executor_task_discarded_total{pool="refusing-all"}', values: 0x20 }
      - { series: 'executor_task_expired_total{pool="refusing-all"}', values: 0x20 }
      - { series: 'executor_task_accepted_total{pool="shedding"}', values: 0+600x20 }
      - { series: 'executor_task_rejected_total{pool="shedding"}', values: 0x20 }
      - { series: 'executor_task_shed_total{pool="shedding"}', values: 0+60x20 }
      - { series: 'executor_task_discarded_total{pool="shedding"}', values: 0x20 }
      - { series: 'executor_task_expired_total{pool="shedding"}', values: 0x20 }
      - { series: 'executor_task_accepted_total{pool="discarding"}', values: 0+600x20 }
      - { series: 'executor_task_rejected_total{pool="discarding"}', values: 0x20 }
      - { series: 'executor_task_shed_total{pool="discarding"}', values: 0x20 }
      - { series: 'executor_task_discarded_total{pool="discarding"}', values: 0+60x20 }
      - { series: 'executor_task_expired_total{pool="discarding"}', values: 0x20 }
      - { series: 'executor_task_accepted_total{pool="expiring"}', values: 0+600x20 }
      - { series: 'executor_task_rejected_total{pool="expiring"}', values: 0x20 }
      - { series: 'executor_task_shed_total{pool="expiring"}', values: 0x20 }
      - { series: 'executor_task_discarded_total{pool="expiring"}', values: 0x20 }
      - { series: 'executor_task_expired_total{pool="expiring"}', values: 0+60x20 }
      - { series: 'executor_task_accepted_total{pool="refusing-few"}', values: 0+600x20 }
      - { series: 'executor_task_rejected_total{pool="refusing-few"}', values: 0+6x20 }
      - { series: 'executor_task_shed_total{pool="refusing-few"}', values: 0x20 }
      - { series: 'executor_task_discarded_total{pool="refusing-few"}', values: 0x20 }
      - { series: 'executor_task_expired_total{pool="refusing-few"}', values: 0x20 }
      - { series: 'executor_task_accepted_total{pool="idle"}', values: 0x20 }
      - { series: 'executor_task_rejected_total{pool="idle"}', values: 0x20 }
      - { series: 'executor_task_shed_total{pool="idle"}', values: 0x20 }
      - { series: 'executor_task_discarded_total{pool="idle"}', values: 0x20 }
      - { series: 'executor_task_expired_total{pool="idle"}', values: 0x20 }
    promql_expr_test:
      - expr: count by (pool) (ALERTS{alertname="PoolTurningWorkAway", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (pool) (ALERTS{alertname="PoolTurningWorkAway", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{pool="refusing-all"}', value: 1 }
          - { labels: '{pool="shedding"}', value: 1 }
          - { labels: '{pool="discarding"}', value: 1 }
          - { labels: '{pool="expiring"}', value: 1 }

  - name: calls that find no room
    interval: 1m
    input_series:
      - { series: 'executor_task_saturated_total{pool="behind-load-shed"}', values: 0+600x20 }
      - { series: 'executor_task_accepted_total{pool="behind-load-shed"}', values: 0x20 }
      - { series: 'executor_task_rejected_total{pool="behind-load-shed"}', values: 0x20 }
      - { series: 'executor_task_caller_runs_total{pool="behind-load-shed"}', values: 0x20 }
      - { series: 'executor_task_saturated_total{pool="running-in-callers"}', values: 0+60x20 }
      - { series: 'executor_task_accepted_total{pool="running-in-callers"}', values: 0+540x20 }
      - { series: 'executor_task_rejected_total{pool="running-in-callers"}', values: 0x20 }
      - { series: 'executor_task_caller_runs_total{pool="running-in-callers"}', values: 0+60x20 }
      - { series: 'executor_task_saturated_total{pool="seldom-full"}', values: 0+6x20 }
      - { series: 'executor_task_accepted_total{pool="seldom-full"}', values: 0+600x20 }
      - { series: 'executor_task_rejected_total{pool="seldom-full"}', values: 0x20 }
      - { series: 'executor_task_caller_runs_total{pool="seldom-full"}', values: 0x20 }
      - { series: 'executor_task_saturated_total{pool="one-burst"}', values: 0x15 900x4 }
      - { series: 'executor_task_accepted_total{pool="one-burst"}', values: 0+60x20 }
      - { series: 'executor_task_rejected_total{pool="one-burst"}', values: 0x20 }
      - { series: 'executor_task_caller_runs_total{pool="one-burst"}', values: 0x20 }
      - { series: 'executor_task_saturated_total{pool="idle"}', values: 0x20 }
      - { series: 'executor_task_accepted_total{pool="idle"}', values: 0x20 }
      - { series: 'executor_task_rejected_total{pool="idle"}', values: 0x20 }
      - { series: 'executor_task_caller_runs_total{pool="idle"}', values: 0x20 }
    promql_expr_test:
      - expr: count by (pool) (ALERTS{alertname="PoolOutOfRoom", alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: count by (pool) (ALERTS{alertname="PoolOutOfRoom", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{pool="behind-load-shed"}', value: 1 }
          - { labels: '{pool="running-in-callers"}', value: 1 }

  - name: waiting callers
    interval: 1m
    input_series:
      - { series: 'executor_task_waiting{pool="stuck"}', values: 100x20 }
      - { series: 'executor_task_waiting{pool="bursty"}', values: 0x12 100x3 0 100x2 }
      - { series: 'executor_task_waiting{pool="idle"}', values: 0x20 }
    promql_expr_test:
      - expr: count by (pool) (ALERTS{alertname="PoolCallersWaiting", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (pool) (ALERTS{alertname="PoolCallersWaiting", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{pool="stuck"}', value: 1 }

  - name: a full queue
    interval: 1m
    input_series:
      - { series: 'executor_queue_size{pool="full"}', values: 9x20 }
      - { series: 'executor_queue_capacity{pool="full"}', values: 10x20 }
      - { series: 'executor_queue_size{pool="half-full"}', values: 5x20 }
      - { series: 'executor_queue_capacity{pool="half-full"}', values: 10x20 }
      - { series: 'executor_queue_size{pool="spread-over-lanes"}', values: 12x20 }
      - { series: 'executor_queue_capacity{pool="spread-over-lanes"}', values: 10x20 }
      - { series: 'shiftwork_lane_queued{pool="spread-over-lanes", lane="a"}', values: 3x20 }
      - { series: 'shiftwork_lane_queued{pool="spread-over-lanes", lane="b"}', values: 3x20 }
      - { series: 'executor_queue_size{pool="full-beside-a-lane"}', values: 12x20 }
      - { series: 'executor_queue_capacity{pool="full-beside-a-lane"}', values: 10x20 }
      - { series: 'shiftwork_lane_queued{pool="full-beside-a-lane", lane="a"}', values: 3x20 }
      - { series: 'executor_queue_size{pool="no-queue"}', values: 1x20 }
      - { series: 'executor_queue_capacity{pool="no-queue"}', values: 0x20 }
      - { series: 'executor_queue_size{pool="unbounded"}', values: 9000x20 }
      - { series: 'executor_queue_capacity{pool="unbounded"}', values: Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf }
    promql_expr_test:
      - expr: count by (pool) (ALERTS{alertname="PoolQueueNearlyFull", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (pool) (ALERTS{alertname="PoolQueueNearlyFull", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{pool="full"}', value: 1 }
          - { labels: '{pool="full-beside-a-lane"}', value: 1 }

  - name: long waits in the queue
    interval: 1m
    input_series:
      - { series: 'executor_task_wait_seconds_bucket{pool="slow", le="1"}', values: 0+90x20 }
      - { series: 'executor_task_wait_seconds_bucket{pool="slow", le="2.5"}', values: 0+100x20 }
      - { series: 'executor_task_wait_seconds_bucket{pool="slow", le="+Inf"}', values: 0+100x20 }
      - { series: 'executor_task_wait_seconds_bucket{pool="seldom-slow", le="1"}', values: 0+999x20 }
      - { series: 'executor_task_wait_seconds_bucket{pool="seldom-slow", le="2.5"}', values: 0+1000x20 }
      - { series: 'executor_task_wait_seconds_bucket{pool="seldom-slow", le="+Inf"}', values: 0+1000x20 }
      - { series: 'executor_task_wait_seconds_bucket{pool="idle", le="1"}', values: 0+0x20 }
      - { series: 'executor_task_wait_seconds_bucket{pool="idle", le="2.5"}', values: 0+0x20 }
      - { series: 'executor_task_wait_seconds_bucket{pool="idle", le="+Inf"}', values: 0+0x20 }
    promql_expr_test:
      - expr: count by (pool) (ALERTS{alertname="PoolQueueWaitHigh", alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: count by (pool) (ALERTS{alertname="PoolQueueWaitHigh", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{pool="slow"}', value: 1 }

  - name: stuck workers
    interval: 1m
    input_series:
      - { series: 'executor_task_active{pool="with-a-queue"}', values: 1x20 }
      - { series: 'executor_task_completed_total{pool="with-a-queue"}', values: 9x20 }
      - { series: 'executor_task_panicked_total{pool="with-a-queue"}', values: 0x20 }
      - { series: 'executor_queue_size{pool="with-a-queue"}', values: 3x20 }
      - { series: 'executor_task_active{pool="with-callers-waiting"}', values: 1x20 }
      - { series: 'executor_task_completed_total{pool="with-callers-waiting"}', values: 9x20 }
      - { series: 'executor_task_panicked_total{pool="with-callers-waiting"}', values: 0x20 }
      - { series: 'executor_queue_size{pool="with-callers-waiting"}', values: 0x20 }
      - { series: 'executor_task_waiting{pool="with-callers-waiting"}', values: 100x20 }
      - { series: 'executor_task_active{pool="behind-load-shed"}', values: 1x20 }
      - { series: 'executor_task_completed_total{pool="behind-load-shed"}', values: 9x20 }
      - { series: 'executor_task_panicked_total{pool="behind-load-shed"}', values: 0x20 }
      - { series: 'executor_task_saturated_total{pool="behind-load-shed"}', values: 0+60x20 }
      - { series: 'executor_task_active{pool="refusing"}', values: 1x20 }
      - { series: 'executor_task_completed_total{pool="refusing"}', values: 9x20 }
      - { series: 'executor_task_panicked_total{pool="refusing"}', values: 0x20 }
      - { series: 'executor_task_rejected_total{pool="refusing"}', values: 0+60x20 }
      - { series: 'executor_task_active{pool="one-long-task"}', values: 1x20 }
      - { series: 'executor_task_completed_total{pool="one-long-task"}', values: 9x20 }
      - { series: 'executor_task_panicked_total{pool="one-long-task"}', values: 0x20 }
      - { series: 'executor_queue_size{pool="one-long-task"}', values: 0x20 }
      - { series: 'executor_task_waiting{pool="one-long-task"}', values: 0x20 }
      - { series: 'executor_task_saturated_total{pool="one-long-task"}', values: 4x20 }
      - { series: 'executor_task_rejected_total{pool="one-long-task"}', values: 4x20 }
      - { series: 'executor_task_active{pool="busy"}', values: 1x20 }
      - { series: 'executor_task_completed_total{pool="busy"}', values: 0+1x20 }
      - { series: 'executor_task_panicked_total{pool="busy"}', values: 0x20 }
      - { series: 'executor_queue_size{pool="busy"}', values: 3x20 }
      - { series: 'executor_task_active{pool="panicking"}', values: 1x20 }
      - { series: 'executor_task_completed_total{pool="panicking"}', values: 9x20 }
      - { series: 'executor_task_panicked_total{pool="panicking"}', values: 0+60x20 }
      - { series: 'executor_queue_size{pool="panicking"}', values: 3x20 }
    promql_expr_test:
      - expr: count by (pool) (ALERTS{alertname="PoolStalled", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (pool) (ALERTS{alertname="PoolStalled", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{pool="with-a-queue"}', value: 1 }
          - { labels: '{pool="with-callers-waiting"}', value: 1 }
          - { labels: '{pool="behind-load-shed"}', value: 1 }
          - { labels: '{pool="refusing"}', value: 1 }

  - name: tasks that reach their time limits
    interval: 1m
    input_series:
      - { series: 'executor_task_overran_total{pool="overrunning"}', values: 0+60x20 }
      - { series: 'executor_task_completed_total{pool="overrunning"}', values: 0+600x20 }
      - { series: 'executor_task_panicked_total{pool="overrunning"}', values: 0x20 }
      - { series: 'executor_task_overran_total{pool="never-ending"}', values: 0+6x20 }
      - { series: 'executor_task_completed_total{pool="never-ending"}', values: 0x20 }
      - { series: 'executor_task_panicked_total{pool="never-ending"}', values: 0x20 }
      - { series: 'executor_task_overran_total{pool="seldom-late"}', values: 0+6x20 }
      - { series: 'executor_task_completed_total{pool="seldom-late"}', values: 0+600x20 }
      - { series: 'executor_task_panicked_total{pool="seldom-late"}', values: 0x20 }
      - { series: 'executor_task_overran_total{pool="seldom-late-and-panicking"}', values: 0+6x20 }
      - { series: 'executor_task_completed_total{pool="seldom-late-and-panicking"}', values: 0x20 }
      - { series: 'executor_task_panicked_total{pool="seldom-late-and-panicking"}', values: 0+600x20 }
      - { series: 'executor_task_overran_total{pool="one-burst"}', values: 0x15 900x4 }
      - { series: 'executor_task_completed_total{pool="one-burst"}', values: 0+60x20 }
      - { series: 'executor_task_panicked_total{pool="one-burst"}', values: 0x20 }
      - { series: 'executor_task_overran_total{pool="idle"}', values: 0x20 }
      - { series: 'executor_task_completed_total{pool="idle"}', values: 0x20 }
      - { series: 'executor_task_panicked_total{pool="idle"}', values: 0x20 }
    promql_expr_test:
      - expr: count by (pool) (ALERTS{alertname="PoolTasksOverrunning", alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: count by (pool) (ALERTS{alertname="PoolTasksOverrunning", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{pool="overrunning"}', value: 1 }
          - { labels: '{pool="never-ending"}', value: 1 }

  - name: panics
    interval: 1m
    input_series:
      - { series: 'executor_task_panicked_total{pool="just-now"}', values: 0x15 1x4 }
      - { series: 'executor_task_panicked_total{pool="before-first-scrape"}', values: _x15 1x5 }
      - { series: 'executor_task_panicked_total{pool="long-ago"}', values: 0 1x19 }
      - { series: 'executor_task_panicked_total{pool="back-after-a-gap"}', values: 1 _x15 1x4 }
      - { series: 'executor_task_panicked_total{pool="never"}', values: 0x20 }
    promql_expr_test:
      - expr: count by (pool) (ALERTS{alertname="PoolTasksPanicking", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{pool="just-now"}', value: 1 }
          - { labels: '{pool="before-first-scrape"}', value: 1 }

  - name: threads that fail to start
    interval: 1m
    input_series:
      - { series: 'executor_thread_spawn_failures_total{pool="just-now"}', values: 0x15 1x4 }
      - { series: 'executor_thread_spawn_failures_total{pool="before-first-scrape"}', values: _x15 1x5 }
      - { series: 'executor_thread_spawn_failures_total{pool="long-ago"}', values: 0 1x19 }
      - { series: 'executor_thread_spawn_failures_total{pool="back-after-a-gap"}', values: 1 _x15 1x4 }
      - { series: 'executor_thread_spawn_failures_total{pool="never"}', values: 0x20 }
    promql_expr_test:
      - expr: count by (pool) (ALERTS{alertname="PoolCannotStartThreads", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{pool="just-now"}', value: 1 }
          - { labels: '{pool="before-first-scrape"}', value: 1 }

  - name: a lane that refuses or drops work
    interval: 1m
    input_series:
      - { series: 'shiftwork_lane_accepted_total{pool="db", lane="refusing-all"}', values: 0x20 }
      - { series: 'shiftwork_lane_rejected_total{pool="db", lane="refusing-all"}', values: 0+60x20 }
      - { series: 'shiftwork_lane_shed_total{pool="db", lane="refusing-all"}', values: 0x20 }
      - { series: 'shiftwork_lane_discarded_total{pool="db", lane="refusing-all"}', values: 0x20 }
      - { series: 'shiftwork_lane_expired_total{pool="db", lane="refusing-all"}', values: 0x20 }
      - { series: 'shiftwork_lane_accepted_total{pool="db", lane="shedding"}', values: 0+600x20 }
      - { series: 'shiftwork_lane_rejected_total{pool="db", lane="shedding"}', values: 0x20 }
      - { series: 'shiftwork_lane_shed_total{pool="db", lane="shedding"}', values: 0+60x20 }
      - { series: 'shiftwork_lane_discarded_total{pool="db", lane="shedding"}', values: 0x20 }
      - { series: 'shiftwork_lane_expired_total{pool="db", lane="shedding"}', values: 0x20 }
      - { series: 'shiftwork_lane_accepted_total{pool="db", lane="discarding"}', values: 0+600x20 }
      - { series: 'shiftwork_lane_rejected_total{pool="db", lane="discarding"}', values: 0x20 }
      - { series: 'shiftwork_lane_shed_total{pool="db", lane="discarding"}', values: 0x20 }
      - { series: 'shiftwork_lane_discarded_total{pool="db", lane="discarding"}', values: 0+60x20 }
      - { series: 'shiftwork_lane_expired_total{pool="db", lane="discarding"}', values: 0x20 }
      - { series: 'shiftwork_lane_accepted_total{pool="db", lane="expiring"}', values: 0+600x20 }
      - { series: 'shiftwork_lane_rejected_total{pool="db", lane="expiring"}', values: 0x20 }
      - { series: 'shiftwork_lane_shed_total{pool="db", lane="expiring"}', values: 0x20 }
      - { series: 'shiftwork_lane_discarded_total{pool="db", lane="expiring"}', values: 0x20 }
      - { series: 'shiftwork_lane_expired_total{pool="db", lane="expiring"}', values: 0+60x20 }
      - { series: 'shiftwork_lane_accepted_total{pool="db", lane="refusing-few"}', values: 0+600x20 }
      - { series: 'shiftwork_lane_rejected_total{pool="db", lane="refusing-few"}', values: 0+6x20 }
      - { series: 'shiftwork_lane_shed_total{pool="db", lane="refusing-few"}', values: 0x20 }
      - { series: 'shiftwork_lane_discarded_total{pool="db", lane="refusing-few"}', values: 0x20 }
      - { series: 'shiftwork_lane_expired_total{pool="db", lane="refusing-few"}', values: 0x20 }
      - { series: 'shiftwork_lane_accepted_total{pool="db", lane="gone"}', values: 9x20 }
      - { series: 'shiftwork_lane_rejected_total{pool="db", lane="gone"}', values: 9x20 }
      - { series: 'shiftwork_lane_shed_total{pool="db", lane="gone"}', values: 0x20 }
      - { series: 'shiftwork_lane_discarded_total{pool="db", lane="gone"}', values: 0x20 }
      - { series: 'shiftwork_lane_expired_total{pool="db", lane="gone"}', values: 0x20 }
    promql_expr_test:
      - expr: count by (lane) (ALERTS{alertname="LaneTurningWorkAway", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (lane) (ALERTS{alertname="LaneTurningWorkAway", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{lane="refusing-all"}', value: 1 }
          - { labels: '{lane="shedding"}', value: 1 }
          - { labels: '{lane="discarding"}', value: 1 }
          - { labels: '{lane="expiring"}', value: 1 }

  - name: a full lane
    interval: 1m
    input_series:
      - { series: 'shiftwork_lane_queued{pool="db", lane="full"}', values: 9x20 }
      - { series: 'shiftwork_lane_queue_capacity{pool="db", lane="full"}', values: 10x20 }
      - { series: 'shiftwork_lane_queued{pool="db", lane="half-full"}', values: 5x20 }
      - { series: 'shiftwork_lane_queue_capacity{pool="db", lane="half-full"}', values: 10x20 }
      - { series: 'shiftwork_lane_queued{pool="db", lane="no-queue"}', values: 1x20 }
      - { series: 'shiftwork_lane_queue_capacity{pool="db", lane="no-queue"}', values: 0x20 }
      - { series: 'shiftwork_lane_queued{pool="db", lane="unbounded"}', values: 9000x20 }
      - { series: 'shiftwork_lane_queue_capacity{pool="db", lane="unbounded"}', values: Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf }
      - { series: 'shiftwork_lane_queued{pool="db", lane="gone"}', values: 0x20 }
      - { series: 'shiftwork_lane_queue_capacity{pool="db", lane="gone"}', values: 0x20 }
    promql_expr_test:
      - expr: count by (lane) (ALERTS{alertname="LaneQueueNearlyFull", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (lane) (ALERTS{alertname="LaneQueueNearlyFull", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{lane="full"}', value: 1 }

  - name: a stuck lane
    interval: 1m
    input_series:
      - { series: 'shiftwork_lane_queued{pool="db", lane="with-a-queue"}', values: 3x20 }
      - { series: 'shiftwork_lane_waiting{pool="db", lane="with-a-queue"}', values: 0x20 }
      - { series: 'shiftwork_lane_completed_total{pool="db", lane="with-a-queue"}', values: 9x20 }
      - { series: 'shiftwork_lane_panicked_total{pool="db", lane="with-a-queue"}', values: 0x20 }
      - { series: 'shiftwork_lane_paused{pool="db", lane="with-a-queue"}', values: 0x20 }
      - { series: 'shiftwork_lane_queued{pool="db", lane="with-callers-waiting"}', values: 0x20 }
      - { series: 'shiftwork_lane_waiting{pool="db", lane="with-callers-waiting"}', values: 3x20 }
      - { series: 'shiftwork_lane_completed_total{pool="db", lane="with-callers-waiting"}', values: 9x20 }
      - { series: 'shiftwork_lane_panicked_total{pool="db", lane="with-callers-waiting"}', values: 0x20 }
      - { series: 'shiftwork_lane_paused{pool="db", lane="with-callers-waiting"}', values: 0x20 }
      - { series: 'shiftwork_lane_queued{pool="db", lane="busy"}', values: 3x20 }
      - { series: 'shiftwork_lane_waiting{pool="db", lane="busy"}', values: 0x20 }
      - { series: 'shiftwork_lane_completed_total{pool="db", lane="busy"}', values: 0+1x20 }
      - { series: 'shiftwork_lane_panicked_total{pool="db", lane="busy"}', values: 0x20 }
      - { series: 'shiftwork_lane_paused{pool="db", lane="busy"}', values: 0x20 }
      - { series: 'shiftwork_lane_queued{pool="db", lane="panicking"}', values: 3x20 }
      - { series: 'shiftwork_lane_waiting{pool="db", lane="panicking"}', values: 0x20 }
      - { series: 'shiftwork_lane_completed_total{pool="db", lane="panicking"}', values: 9x20 }
      - { series: 'shiftwork_lane_panicked_total{pool="db", lane="panicking"}', values: 0+60x20 }
      - { series: 'shiftwork_lane_paused{pool="db", lane="panicking"}', values: 0x20 }
      - { series: 'shiftwork_lane_queued{pool="db", lane="paused"}', values: 3x20 }
      - { series: 'shiftwork_lane_waiting{pool="db", lane="paused"}', values: 0x20 }
      - { series: 'shiftwork_lane_completed_total{pool="db", lane="paused"}', values: 9x20 }
      - { series: 'shiftwork_lane_panicked_total{pool="db", lane="paused"}', values: 0x20 }
      - { series: 'shiftwork_lane_paused{pool="db", lane="paused"}', values: 1x20 }
      - { series: 'shiftwork_lane_queued{pool="db", lane="idle"}', values: 0x20 }
      - { series: 'shiftwork_lane_waiting{pool="db", lane="idle"}', values: 0x20 }
      - { series: 'shiftwork_lane_completed_total{pool="db", lane="idle"}', values: 9x20 }
      - { series: 'shiftwork_lane_panicked_total{pool="db", lane="idle"}', values: 0x20 }
      - { series: 'shiftwork_lane_paused{pool="db", lane="idle"}', values: 0x20 }
    promql_expr_test:
      - expr: count by (lane) (ALERTS{alertname="LaneStalled", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (lane) (ALERTS{alertname="LaneStalled", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{lane="with-a-queue"}', value: 1 }
          - { labels: '{lane="with-callers-waiting"}', value: 1 }

  - name: a lane whose tasks reach their time limits
    interval: 1m
    input_series:
      - { series: 'shiftwork_lane_overran_total{pool="db", lane="overrunning"}', values: 0+60x20 }
      - { series: 'shiftwork_lane_completed_total{pool="db", lane="overrunning"}', values: 0+600x20 }
      - { series: 'shiftwork_lane_panicked_total{pool="db", lane="overrunning"}', values: 0x20 }
      - { series: 'shiftwork_lane_overran_total{pool="db", lane="never-ending"}', values: 0+6x20 }
      - { series: 'shiftwork_lane_completed_total{pool="db", lane="never-ending"}', values: 0x20 }
      - { series: 'shiftwork_lane_panicked_total{pool="db", lane="never-ending"}', values: 0x20 }
      - { series: 'shiftwork_lane_overran_total{pool="db", lane="seldom-late"}', values: 0+6x20 }
      - { series: 'shiftwork_lane_completed_total{pool="db", lane="seldom-late"}', values: 0+600x20 }
      - { series: 'shiftwork_lane_panicked_total{pool="db", lane="seldom-late"}', values: 0x20 }
      - { series: 'shiftwork_lane_overran_total{pool="db", lane="seldom-late-and-panicking"}', values: 0+6x20 }
      - { series: 'shiftwork_lane_completed_total{pool="db", lane="seldom-late-and-panicking"}', values: 0x20 }
      - { series: 'shiftwork_lane_panicked_total{pool="db", lane="seldom-late-and-panicking"}', values: 0+600x20 }
      - { series: 'shiftwork_lane_overran_total{pool="db", lane="one-burst"}', values: 0x15 900x4 }
      - { series: 'shiftwork_lane_completed_total{pool="db", lane="one-burst"}', values: 0+60x20 }
      - { series: 'shiftwork_lane_panicked_total{pool="db", lane="one-burst"}', values: 0x20 }
      - { series: 'shiftwork_lane_overran_total{pool="db", lane="idle"}', values: 0x20 }
      - { series: 'shiftwork_lane_completed_total{pool="db", lane="idle"}', values: 0x20 }
      - { series: 'shiftwork_lane_panicked_total{pool="db", lane="idle"}', values: 0x20 }
    promql_expr_test:
      - expr: count by (lane) (ALERTS{alertname="LaneTasksOverrunning", alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: count by (lane) (ALERTS{alertname="LaneTasksOverrunning", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{lane="overrunning"}', value: 1 }
          - { labels: '{lane="never-ending"}', value: 1 }

  - name: a paused lane
    interval: 1m
    input_series:
      - { series: 'shiftwork_lane_paused{pool="db", lane="with-a-queue"}', values: 1x20 }
      - { series: 'shiftwork_lane_queued{pool="db", lane="with-a-queue"}', values: 3x20 }
      - { series: 'shiftwork_lane_waiting{pool="db", lane="with-a-queue"}', values: 0x20 }
      - { series: 'shiftwork_lane_paused{pool="db", lane="with-callers-waiting"}', values: 1x20 }
      - { series: 'shiftwork_lane_queued{pool="db", lane="with-callers-waiting"}', values: 0x20 }
      - { series: 'shiftwork_lane_waiting{pool="db", lane="with-callers-waiting"}', values: 3x20 }
      - { series: 'shiftwork_lane_paused{pool="db", lane="empty"}', values: 1x20 }
      - { series: 'shiftwork_lane_queued{pool="db", lane="empty"}', values: 0x20 }
      - { series: 'shiftwork_lane_waiting{pool="db", lane="empty"}', values: 0x20 }
      - { series: 'shiftwork_lane_paused{pool="db", lane="briefly"}', values: 0x12 1x7 }
      - { series: 'shiftwork_lane_queued{pool="db", lane="briefly"}', values: 3x20 }
      - { series: 'shiftwork_lane_waiting{pool="db", lane="briefly"}', values: 0x20 }
      - { series: 'shiftwork_lane_paused{pool="db", lane="running"}', values: 0x20 }
      - { series: 'shiftwork_lane_queued{pool="db", lane="running"}', values: 3x20 }
      - { series: 'shiftwork_lane_waiting{pool="db", lane="running"}', values: 0x20 }
    promql_expr_test:
      - expr: count by (lane) (ALERTS{alertname="LaneLeftPaused", alertstate="firing"})
        eval_time: 14m
        exp_samples: []
      - expr: count by (lane) (ALERTS{alertname="LaneLeftPaused", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{lane="with-a-queue"}', value: 1 }
          - { labels: '{lane="with-callers-waiting"}', value: 1 }
