#!/usr/bin/env bash
# Start a one-node Slurm on loopback, to test profiles/slurm. For a disposable Debian machine, as root:
#   apt-get install slurm-wlm && tools/start_slurm.sh
# Stop it with: scontrol shutdown
set -euo pipefail

# SLURM_CONF does not reach jobs, so the file has to be the default one.
config_file=/etc/slurm/slurm.conf
marker="# Written by gashap's tools/start_slurm.sh"
if [[ -e $config_file ]] && ! grep -qxF "$marker" "$config_file"; then
    echo "$config_file belongs to another Slurm installation, and was not modified." >&2
    exit 1
fi

node=$(hostname -s)
memory_mb=$(awk '/MemTotal/ {print int($2 / 1024 * 0.9)}' /proc/meminfo)
install -d /var/spool/gashap-slurm/{state,jobs} /var/log/slurm
cat > "$config_file" <<END
$marker
ClusterName=gashap
SlurmctldHost=$node(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0
EnforcePartLimits=ALL
MpiDefault=none
ReturnToService=2
StateSaveLocation=/var/spool/gashap-slurm/state
SlurmdSpoolDir=/var/spool/gashap-slurm/jobs
SlurmctldLogFile=/var/log/slurm/slurmctld.log
SlurmdLogFile=/var/log/slurm/slurmd.log
NodeName=$node NodeAddr=127.0.0.1 CPUs=$(nproc) RealMemory=$memory_mb
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
END

install -d -o munge -g munge /run/munge
pgrep -x munged > /dev/null || runuser -u munge -- munged
pgrep -x slurmctld > /dev/null || slurmctld
pgrep -x slurmd > /dev/null || slurmd
timeout 60 srun --mem=10 true
sinfo
