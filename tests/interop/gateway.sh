# shellcheck shell=bash
# For scripts that need a gateway on HTTP, in front of the conformance fixture in each era.

# Usage: start_gateway BINARY HOME [FLAG...]. Sets `gateway` to its process id, and `url`.
start_gateway() {
    local binary=$1 home=$2 server
    shift 2
    server=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/conformance/server.py
    cat >"$home/config.yaml" <<EOF
hermes_mcp:
  startup_wait: 50s
mcp_servers:
  2025-11-25: {command: python3, args: ['$server'], protocol: legacy}
  2026-07-28: {command: python3, args: ['$server'], protocol: stateless}
EOF
    : >"$home/gateway.log"
    HERMES_HOME=$home "$binary" run --listen 127.0.0.1:0 "$@" 2>"$home/gateway.log" &
    gateway=$!
    for _ in {1..600}; do
        if (($(grep -c ': ready' "$home/gateway.log") == 2)); then
            # shellcheck disable=SC2034 # It is the caller's.
            url=$(sed -n 's/.*is listening on //p' "$home/gateway.log")
            return
        fi
        kill -0 "$gateway" || break
        sleep 0.1
    done
    cat "$home/gateway.log" >&2
    return 1
}

stop_gateway() {
    if [[ -n ${gateway-} ]]; then
        kill "$gateway"
        wait "$gateway"
    fi
}
