#!/usr/bin/env bash
# Usage, inside cluster.sh: node.sh start|lose NODE
set -euo pipefail
node=$2
[ -e "/run/netns/$node" ] && [ "$(hostname)" = submit ] || { echo "this runs only inside cluster.sh" >&2; exit 1; }

case $1 in
start)
    # slurmd is the first process of a namespace, so that all of the node's processes die with it.
    nsenter --net="/run/netns/$node" unshare --uts --pid --fork --mount-proc --kill-child \
        sh -c "hostname $node; exec slurmd -D -c -N $node" >/dev/null 2>&1 &
    echo $! >"/run/power-$node"
    for _ in $(seq 150); do
        [[ $(sinfo --noheader --Node --nodes "$node" --format %T | head -1) =~ ^(idle|mixed|allocated)$ ]] && exit
        sleep 0.2
    done
    echo "$node did not start" >&2
    exit 1
    ;;
lose)
    kill -KILL "$(cat "/run/power-$node")"
    # What the controller does by itself after SlurmdTimeout, five minutes by default.
    scontrol update NodeName="$node" State=DOWN Reason="Not responding"
    ;;
esac
