# shellcheck shell=sh
# Comes before worker.sh. Samples the container's cgroup, and keeps the figures so far in its
# termination message. Nothing is left to do at the end, so a container that is killed has them too.

# Sets gate_cgroup to this container's directory for controller $1, on cgroup v1 or v2.
# A privileged container sees the whole node's tree, so a directory counts only if it lists this process.
gate_find_cgroup() {
	while IFS=: read -r _ gate_controllers gate_path; do
		case ,$gate_controllers, in
		,,) gate_mount=/sys/fs/cgroup ;;
		*,$1,*) gate_mount=/sys/fs/cgroup/$1 ;;
		*) continue ;;
		esac
		for gate_cgroup in "$gate_mount$gate_path" "$gate_mount"; do
			while read -r gate_pid; do
				[ "$gate_pid" != $$ ] || return 0
			done <"$gate_cgroup/cgroup.procs"
		done
	done </proc/self/cgroup
	gate_cgroup=/dev/null
}

# Reads the time in ms, CPU time in µs, counts of periods, and memory in bytes. What cannot be read is empty.
gate_sample() {
	gate_cpu='' gate_periods='' gate_throttled='' gate_memory=''
	read -r gate_now _ </proc/uptime || exit
	gate_now=$((${gate_now%.*} * 1000 + 1${gate_now#*.}0 - 1000)) # the 1 keeps 08 from being octal
	while read -r gate_key gate_value; do
		case $gate_key in
		usage_usec) gate_cpu=$gate_value ;;
		nr_periods) gate_periods=$gate_value ;;
		nr_throttled) gate_throttled=$gate_value && break ;;
		esac
	done <"$gate_cpu_dir/cpu.stat"
	[ -n "$gate_cpu" ] || { read -r gate_value <"$gate_cpuacct_dir/cpuacct.usage" && gate_cpu=$((gate_value / 1000)); }
	# These two are what the kernel cannot reclaim. Its own peak would count the page cache as well.
	while read -r gate_key gate_value; do
		case $gate_key in
		anon | total_rss) gate_memory=$gate_value ;;
		shmem | total_shmem) [ -n "$gate_memory" ] && gate_memory=$((gate_memory + gate_value)) && break ;;
		esac
	done <"$gate_memory_dir/memory.stat"
}

# Runs in the background until the container ends. $1 is the file of its termination message.
gate_measure() {
	gate_ignore_signals
	exec 8>&- 9<&- >/dev/null 2>&1
	gate_file=$1
	[ -w "$gate_file" ] || exit
	gate_find_cgroup cpu && gate_cpu_dir=$gate_cgroup
	gate_find_cgroup cpuacct && gate_cpuacct_dir=$gate_cgroup
	gate_find_cgroup memory && gate_memory_dir=$gate_cgroup

	# Counting starts now, since a warm pod has been waiting.
	gate_sample
	gate_start=$gate_now gate_cpu0=$gate_cpu gate_periods0=$gate_periods gate_throttled0=$gate_throttled
	gate_last=$gate_now gate_window=$gate_now gate_window_cpu=$gate_cpu gate_mcores=0 gate_peak=0 gate_area=0

	# Most of a sample's cost is its sleep. The first gaps are short, for the sake of short jobs.
	set -- 0.03 0.07 0.15 0.25 0.25 0.25 0.25 0.25 0.25 0.4
	# A status over 128 means that the job killed the sleep. Any other failure means no fractions, or no sleep.
	while sleep "$1" || [ $? -gt 128 ] || sleep 1 || [ $? -gt 128 ]; do
		[ $# -eq 1 ] || shift
		gate_sample
		gate_ms=$((gate_now - gate_start)) gate_kib=$((gate_memory / 1024))
		gate_peak=$((gate_kib > gate_peak ? gate_kib : gate_peak))
		gate_area=$((gate_area + gate_kib * (gate_now - gate_last))) gate_last=$gate_now
		if [ $((gate_now - gate_window)) -ge 1000 ]; then
			gate_value=$(((gate_cpu - gate_window_cpu) / (gate_now - gate_window)))
			gate_mcores=$((gate_value > gate_mcores ? gate_value : gate_mcores))
			gate_window=$gate_now gate_window_cpu=$gate_cpu
		fi

		read -r gate_key _ <"$gate_file"
		case $gate_key in '' | slipway-usage/1) ;; *) exit ;; esac # the job has a message of its own
		gate_line="slipway-usage/1 ms=$gate_ms cpu_us=${gate_cpu:+$((gate_cpu - gate_cpu0))} peak_mcores=$gate_mcores"
		gate_line="$gate_line periods=${gate_periods:+$((gate_periods - gate_periods0))} throttled=$((gate_throttled - gate_throttled0))"
		# It is overwritten in place, so that the file is not empty when the container is killed.
		printf '%-149s\n' "$gate_line peak_kib=$gate_peak mean_kib=$((gate_area / (gate_ms ? gate_ms : 1)))" 1<>"$gate_file"
	done
}
