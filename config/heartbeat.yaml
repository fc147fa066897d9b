# A queue worker with no port: restart it when it stops touching its heartbeat file.
#
# Touch the file in the loop that takes work, also when the queue is empty. A timer thread
# would go on touching it while that loop is stuck. `ready` and `startup` default to the `live`
# list, so a rollout waits for each new worker to touch the file.
#
#   probeshim inject -c config/heartbeat.yaml --image IMAGE < config/manifests/heartbeat.yaml
drain:
  # No traffic comes to this pod, so a shutdown has nothing to wait for.
  delay: 0s
checks:
  worker:
    file: /run/worker/heartbeat
    live:
      # Set this to longer than the longest job.
      - newerThan: 2m
    tests:
      - name: beating
        given: { age: 10s }
        expect: { ready: true, live: true, startup: true }
      - name: stuck
        given: { age: 5m }
        expect: { ready: false, live: false }
      - name: not started yet
        given: { exists: false }
        expect: { ready: false, startup: false }
