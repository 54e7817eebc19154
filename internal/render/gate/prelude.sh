# shellcheck shell=sh
# Comes before each of the other scripts.

# As PID 1, a shell ignores any signal that it does not trap.
trap 'exit 143' TERM INT

# dash and BusyBox drop the variables whose names no shell could use, such as app.mode.
# They are read back from /proc, as quoted words. In an image without these programs they stay lost.
gate_dropped=$({
	tr '\0\n' '\n\1' <"/proc/$$/environ" |
		LC_ALL=C sed -n "/^[A-Za-z_][A-Za-z0-9_]*=/d; s/'/'\\\\''/g; s/.*=.*/'&'/p" |
		tr '\n\1' ' \n'
} 2>/dev/null)

# For a subshell that runs beside the job, whose clean-up (killall sh, pkill sleep) may signal it. It ends with its container.
gate_ignore_signals() {
	trap '' HUP INT QUIT ALRM TERM USR1 USR2
}

# exec, with the container's whole env.
gate_exec() {
	eval "exec ${gate_dropped:+env -- $gate_dropped} \"\$@\""
}
