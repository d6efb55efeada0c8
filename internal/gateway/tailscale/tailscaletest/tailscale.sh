#!/bin/sh
# Files beside this script steer it:
#   down      the daemon is not running
#   state     the daemon's state, if it is not Running
#   disabled  the tailnet has not switched on HTTPS
#   denied    this user is not the daemon's operator
#   route     what has port 443: the mode, the target and the process
dir=$(dirname "$0")
name=box.tail1234.ts.net
fail() { echo "$1" >&2; exit "${2:-1}"; }
[ ! -e "$dir/down" ] || fail "failed to connect to local tailscaled; it doesn't appear to be running"

if [ "$*" = "status --json --peers=false" ]; then
  printf '{\n  "BackendState": "%s",\n  "Self": {"DNSName": "%s."}\n}\n' "$(cat "$dir/state" 2>/dev/null || echo Running)" "$name"
  exit
fi
case "$#:$1 $2 $3 $4" in
  "4:serve --yes --https=443 http://127.0.0.1:"[1-9]*) heading="Available within your tailnet:" ;;
  "4:funnel --yes --https=443 http://127.0.0.1:"[1-9]*) heading="Available on the internet:" ;;
  *) fail "unexpected arguments: $*" 2 ;;
esac

if [ -e "$dir/disabled" ]; then
  printf '\nServe is not enabled on your tailnet.\nTo enable, visit:\n\n         https://login.tailscale.com/f/serve?node=n1\n\n'
  while [ -e "$dir/disabled" ]; do sleep 0.02; done
  echo "Success."
fi
[ ! -e "$dir/denied" ] || fail "sending serve config: Access denied: serve config denied"
[ ! -e "$dir/route" ] || fail "sending serve config: updating config: listener already exists for port 443"

# The daemon drops a foreground route when the program's connection to it ends.
trap 'rm -f "$dir/route"; exit 0' INT TERM HUP
echo "$1 $4 $$" >"$dir/route"
printf '%s\n\nhttps://%s/\n|-- proxy %s\n\nPress Ctrl+C to exit.\n' "$heading" "$name" "$4"
while :; do
  sleep 1 &
  wait $!
done
