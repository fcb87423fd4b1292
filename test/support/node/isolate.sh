#!/bin/sh
# isolate.sh DIR COMMAND...: runs the command as if on a machine of its own, with its own cgroups, mounts, network and
# process ids. Killing this process ends everything inside. The cgroups to remove afterwards are listed in DIR/cgroups.
set -eu

dir=$1

enter() {
  mkdir "$1"
  if [ -f "$1/tasks" ] && [ -f "$1/cpuset.cpus" ]; then
    for file in cpuset.cpus cpuset.mems; do cat "$1/../$file" >"$1/$file"; done
  fi
  echo $$ >"$1/cgroup.procs"
}

if [ $$ != 1 ]; then
  name=$(basename "$dir")
  cat /proc/$$/cgroup >"$dir/hierarchies"
  while IFS=: read -r _ controllers path; do
    if [ -f /sys/fs/cgroup/cgroup.controllers ]; then
      # In version 2, a cgroup that holds processes cannot hand controllers down, so this one is a sibling.
      [ -z "$controllers" ] || continue
      cgroup=/sys/fs/cgroup$(dirname "$path")/$name
    else
      [ -n "$controllers" ] || continue
      cgroup=/sys/fs/cgroup/${controllers#name=}$path/$name
    fi
    echo "$cgroup" >>"$dir/cgroups"
    enter "$cgroup"
  done <"$dir/hierarchies"
  exec unshare --mount --net --pid --cgroup --fork --mount-proc --kill-child sh "$0" "$@"
fi

shift
unified=$([ -f /sys/fs/cgroup/cgroup.controllers ] && echo true || echo false)
mount --make-rprivate /
mount -t sysfs sysfs /sys
# As on a usual node, daemons share one cgroup. At the root, each of their threads would weigh as much as a whole core
# of pods.
if $unified; then
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  enter /sys/fs/cgroup/system
  sed 's/[^ ]*/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
else
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controllers _; do
    [ -n "$controllers" ] || continue
    folder=${controllers#name=}
    mkdir "/sys/fs/cgroup/$folder"
    case $controllers in name=*) controllers=none,$controllers ;; esac
    mount -t cgroup -o "$controllers" cgroup "/sys/fs/cgroup/$folder"
    enter "/sys/fs/cgroup/$folder/system"
    for each in $(echo "$folder" | tr , ' '); do
      [ -e "/sys/fs/cgroup/$each" ] || ln -s "$folder" "/sys/fs/cgroup/$each"
    done
  done <"$dir/hierarchies"
fi
for folder in /run /var/lib/kubelet /var/lib/cni /var/log/pods /var/log/containers; do
  mkdir -p $folder
  mount -t tmpfs tmpfs $folder
done

# The kubelet sets these for the whole machine unless they already read as it wants.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p /run)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done
mount --make-rshared /

# Not exec: as process 1, this shell collects the orphans of the container runtime.
"$@"
exit
