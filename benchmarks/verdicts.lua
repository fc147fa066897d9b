-- For wrk: holds every answer to the verdict that benchmarks/app.rs makes due.
-- Arguments: how often a probe must fail (0 for never), and "body" if the verdict is in the body.
local threads = {}
local bad_every, in_body, seen = 0, false, 0

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  bad_every, in_body = tonumber(args[1]), args[2] == "body"
  wrong = 0
end

function response(status, _, body)
  seen = seen + 1
  local passed, failed = status == 200, status == 503
  if in_body then
    passed = body:find("\nprobe_success 1", 1, true) ~= nil
    failed = body:find("\nprobe_success 0", 1, true) ~= nil
  end
  local must_fail = bad_every > 0 and seen % bad_every == 0
  if not (must_fail and failed or not must_fail and passed) then
    wrong = wrong + 1
  end
end

function done(summary, latency)
  local errors = summary.errors
  local lost = errors.connect + errors.read + errors.write + errors.timeout
  io.write(string.format("result %d %d %d\n",
    summary.requests, threads[1]:get("wrong") + lost, latency:percentile(99)))
end
