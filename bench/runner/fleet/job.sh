# Runs `doctor` and then the sweep on a board, with no connection to anyone: sh job.sh JOB COMMAND
#
# COMMAND is the shell command that runs bench. With no file of arguments, there is no sweep.
# The file `ending` gets the last stage and its exit status, unless this script is killed.
# shellcheck shell=sh

job=$1
command=$2

# run STAGE ARGUMENTS...: ends the job unless that stage of bench succeeds.
run() {
    [ -z "$stopped" ] || finish "$1" 130
    sh -c "$command \"\$@\"" bench "$@"
    status=$?
    [ -z "$stopped" ] || status=130
    [ "$status" -eq 0 ] || finish "$1" "$status"
}

finish() {
    printf '%s %s\n' "$1" "$2" >"$job/ending"
    exit
}

stopped=
trap 'stopped=yes' TERM # The signal goes to the whole group, so bench gets it too.
printf '%s\n' $$ >"$job/group"

echo "Running doctor"
run doctor --json >"$job/doctor.json"
[ -f "$job/arguments" ] || finish doctor 0

echo "Starting the sweep"
eval "set -- $(cat "$job/arguments")"
run sweep "$job/plan.json" --out "$job/run" --resume --fail-on none "$@" >/dev/null
finish sweep 0
