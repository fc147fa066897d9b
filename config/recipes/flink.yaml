# Flink JobManager: ready when its jobs and their tasks run
#
# For a cluster that runs fixed streaming jobs. At least one job must run, and every
# other must run or have ended: ended jobs stay in the list. A job says RUNNING before
# its tasks do, so each task must be running or finished. Flink restarts jobs itself.
# Warning: no job runs until TaskManagers and clients have reached the JobManager, so
#   its Service needs publishNotReadyAddresses. Otherwise being unready also hides the
#   web UI and job submission.
# Source: github.com/apache/flink, JobStatus.java, ExecutionState.java and JobDetails.java
checks:
  flink:
    http:
      url: http://localhost:8081/jobs/overview
      # The overview asks each job, and waits during a change of leader.
      alivePath: /config
    ready:
      - json: $.jobs[*].state
        oneOf: [RUNNING, FINISHED, CANCELED, FAILED]
      - json: $.jobs[?@.state == 'RUNNING'].tasks.running
        min: 1
      - json: $.jobs[?@.state == 'RUNNING'].tasks['created', 'scheduled', 'deploying', 'initializing', 'reconciling', 'canceling', 'canceled', 'failed']
        equals: 0
    live:
      - status: any
    tests:
      - name: running, with a finished source
        given:
          body: '{"jobs": [{"state": "RUNNING", "tasks": {"running": 2, "finished": 1, "created": 0}}]}'
        expect: { ready: true, live: true }
      - name: an ended job stays listed
        given:
          body: '{"jobs": [{"state": "CANCELED", "tasks": {"canceled": 2}}, {"state": "RUNNING", "tasks": {"running": 2, "canceled": 0}}]}'
        expect: { ready: true, live: true }
      - name: a task is still restoring its state
        given:
          body: '{"jobs": [{"state": "RUNNING", "tasks": {"running": 1, "initializing": 1}}]}'
        expect: { ready: false, live: true }
      - name: another job is restarting
        given:
          body: '{"jobs": [{"state": "RESTARTING", "tasks": {}}, {"state": "RUNNING", "tasks": {"running": 2, "created": 0}}]}'
        expect: { ready: false, live: true }
      - name: only a failed job
        given:
          body: '{"jobs": [{"state": "FAILED", "tasks": {"running": 0, "failed": 1}}]}'
        expect: { ready: false, live: true }
      - name: no jobs
        given:
          body: '{"jobs": []}'
        expect: { ready: false, live: true }
      - name: an HTML error page is no reason to restart
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, live: true }
