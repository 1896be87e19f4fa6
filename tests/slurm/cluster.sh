#!/usr/bin/env bash
# Usage, as root: cluster.sh STATE_FOLDER COMMAND...
# Runs COMMAND on a one-node SLURM with two dummy GPUs. The cluster has mount, network and process namespaces of its
# own: it cannot touch a real cluster's config, its jobs are offline, and its daemons end with COMMAND.
set -euo pipefail
if [ $$ != 1 ]; then
    exec unshare --mount --net --pid --uts --fork --mount-proc --kill-child bash "$0" "$@"
fi
dir=$1
shift
mkdir -p "$dir"/{etc,state,spool}
unset "${!SLURM_@}" "${!SBATCH_@}"

hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # without a second address, name look-ups fail

# munge wants a path that all can traverse, and the executor plugin hides SLURM_CONF from its inner srun.
mount -t tmpfs -o mode=755 tmpfs /run
mount --bind "$dir/etc" /etc/slurm
mkdir /run/munge
mknod /run/gpu0 c 1 3
mknod /run/gpu1 c 1 3
echo "Name=gpu Type=fake File=/run/gpu[0-1]" >/etc/slurm/gres.conf
cat >/etc/slurm/slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldLogFile=$dir/slurmctld.log
SlurmdLogFile=$dir/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
ReturnToService=2
MinJobAge=3600
SchedulerParameters=batch_sched_delay=0
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=16 RealMemory=32000 Gres=gpu:fake:2
PartitionName=default Nodes=localhost Default=YES
PartitionName=cpu Nodes=localhost
PartitionName=gpu Nodes=localhost
END

PATH=$PATH:/usr/sbin
mungekey --create --keyfile /run/munge/key
munged --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed
slurmctld
slurmd
for _ in $(seq 100); do
    [ "$(sinfo --noheader --partition gpu --format %T)" = idle ] && break
    sleep 0.2
done

status=0
"$@" || status=$?
scontrol --oneliner show jobs >"$dir/jobs"
exit $status
