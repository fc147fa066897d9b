# Flink JobManager: ready when it lists its jobs, and none is stuck
#
# Clients submit jobs, and TaskManagers join, through the JobManager's Service. So the
# JobManager is ready when it has no job, and when a job has failed, is restarting or waits for
# slots. By default, Flink ends a wait for slots after 5 minutes. The JobManager is unready only
# if a job has had no slot and no change for 15 minutes.
#
# You supply: your own `ready` list, if slot.request.timeout is over 15 minutes.
# Source: github.com/apache/flink, JobStatus.java, ExecutionState.java and JobDetails.java
checks:
  flink:
    http:
      url: http://localhost:8081/jobs/overview
      # The overview asks each job, and waits during a change of leader.
      alivePath: /config
    ready:
      - json: $.jobs
        exists: true
      - json: $.jobs[?@.state == 'RUNNING' && @.tasks.running == 0 && @.tasks.scheduled > 0]['last-modification']
        newerThan: 15m
        unknown: pass
    tests:
      - name: a running job
        given:
          body: '{"jobs": [{"state": "RUNNING", "last-modification": 1700000000000, "tasks": {"running": 2, "scheduled": 0}}]}'
        expect: { ready: true }
      - name: a session cluster with no job
        given:
          body: '{"jobs": []}'
        expect: { ready: true }
      - name: a restarting job needs its TaskManagers back
        given:
          body: '{"jobs": [{"state": "RESTARTING", "tasks": {"running": 0}}]}'
        expect: { ready: true }
      - name: a failed job can be submitted again
        given:
          body: |
            {"jobs":[{"name":"count","end-time":1700000000000,"state":"FAILED","last-modification":1700000000000,
                      "tasks":{"running":0,"total":1,"created":0,"scheduled":0,"deploying":0,"failed":1}}]}
        expect: { ready: true }
      - name: a job that has long had no slot
        given:
          body: |
            {"jobs":[{"name":"count","end-time":-1,"state":"RUNNING","last-modification":1700000000000,
                      "tasks":{"running":0,"total":1,"created":0,"scheduled":1,"deploying":0,"failed":0}}]}
        expect: { ready: false }
      - name: no leader
        given:
          status: 503
          body: '{"errors": ["Service temporarily unavailable due to an ongoing leader election."]}'
        expect: { ready: false }
      - name: an HTML page
        given:
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false }
