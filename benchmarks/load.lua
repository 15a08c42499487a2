-- Sends the reviews in a file, one a line, in turn. A counter takes the place of SERIAL, so no two requests are equal,
-- and the number of the round through the file takes that of ROUND.
local parts, sent, run = {}, 0, os.time()

function init(arguments)
  for line in io.lines(arguments[1]) do
    local at = line:find("SERIAL", 1, true)
    local round = line:find("ROUND", at, true)
    parts[#parts + 1] = { line:sub(1, at - 1), line:sub(at + 6, round and round - 1), round and line:sub(round + 5) }
  end
  wrk.method = "POST"
  wrk.headers["Content-Type"] = "application/json"
end

function request()
  local part = parts[sent % #parts + 1]
  local rest = part[3] and run .. "-" .. math.floor(sent / #parts) .. part[3] or ""
  sent = sent + 1
  return wrk.format(nil, nil, nil, part[1] .. sent .. part[2] .. rest)
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('{"requests": %d, "seconds": %f, "p99_ms": %f, "errors": %d}\n',
    summary.requests, summary.duration / 1e6, latency:percentile(99) / 1e3,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
