# Does one step of a fleet's sweep on a board: sh -c "$THIS_TEXT" sh STEP JOB ARGUMENTS...
#
# It needs only the shell, tar and util-linux. The controller puts scripts/bootstrap/start.sh in
# front of it, for find_python. It answers in lines of "bench NAME VALUE", since a login may print
# lines of its own. Every step can be repeated, as Ansible does after a dropped connection.
# shellcheck shell=sh

cd || exit
echo # A login's last line may lack its end.
base=${XDG_CACHE_HOME:-$HOME/.cache}/bench/fleet
case $base in
    /*) ;;
    *) base=$PWD/${base#\~/} ;;
esac
root=$base/program
step=$1
job=$base/job-$2
shift 2

tell() {
    printf 'bench %s %s\n' "$1" "${2:-}"
}

content() {
    cat "$1" 2>/dev/null
}

# has_ended SECONDS: sleeps until the job ends, or that long. A job holds its lock while it runs.
has_ended() {
    [ ! -e "$job/lock" ] || flock -s -w "$1" "$job/lock" true
}

# is_installed NAME=DIGEST
is_installed() {
    [ "$(content "$root/.parcel-${1%=*}")" = "${1#*=}" ]
}

# greet NAME=DIGEST...: says where files go, and which of the parcels this board needs and lacks.
greet() {
    mkdir -p "$job" || exit
    tell folder "$job"
    if ! has_ended 0; then
        tell running
        return
    fi
    [ $# -gt 0 ] || return 0
    find_python
    target=$(uname -m)-python$("$python" -I -c 'import sys; print("%d.%d" % sys.version_info[:2])')
    for parcel; do
        case ${parcel%=*} in
            program | "$target" | "$target"-*) is_installed "$parcel" || tell lacks "${parcel%=*}" ;;
        esac
    done
}

# drop_other_wheelhouses NAME=DIGEST...: removes those that the controller does not have, since
# the set-up would install from them alone, and a new version may need other wheels.
drop_other_wheelhouses() {
    for folder in "$root"/wheelhouse/*; do
        case " $*" in
            *" ${folder##*/}="*) ;;
            *) rm -rf "$folder" "$root/.parcel-${folder##*/}" ;;
        esac
    done
}

# install NAME=DIGEST...: unpacks the parcels that have arrived. .venv stays.
install() {
    mkdir -p "$root" || exit
    exec 7>>"$base/installing" 8>>"$base/in-use"
    flock 7 # Several hosts may be GPUs of one machine.
    for parcel; do
        name=${parcel%=*}
        if [ -f "$job/$name.tar" ] && ! is_installed "$parcel"; then
            flock -n 8 || cannot_run "Another version of bench is sweeping on this board." \
                "Wait until it has finished."
            rm -f "$root/.parcel-$name"
            if [ "$name" = program ]; then
                rm -rf "$root/bench" "$root/configs" "$root/kernels" "$root/scripts"
                drop_other_wheelhouses "$@"
            else
                rm -rf "$root/wheelhouse/$name"
            fi
            tar -xmof "$job/$name.tar" -C "$root" || exit
            printf '%s\n' "${parcel#*=}" >"$root/.parcel-$name"
        fi
        rm -f "$job/$name.tar"
    done
}

# launch ATTEMPT COMMAND: starts job.sh in a session of its own, once for each attempt.
launch() {
    exec 9>>"$job/lock"
    flock -w 1 9 || return 0
    rm -f "$job/group" # By now, that number may be another program's.
    [ "$(content "$job/attempt")" != "$1" ] || return 0
    rm -f "$job/ending" "$job/doctor.json" "$job/arguments"
    # The run that was brought back earlier is needed only where the board has lost its own.
    if [ -e "$job/run/summary.json" ]; then
        tar -xmof "$job/job.tar" -C "$job" --exclude=run || exit
    else
        rm -rf "$job/run"
        tar -xmof "$job/job.tar" -C "$job" || exit
    fi
    printf '%s\n' "$1" >"$job/attempt"
    content /proc/sys/kernel/random/boot_id >"$job/boot"
    if [ -z "$2" ]; then
        exec 8>>"$base/in-use"
        flock -s 8
    fi
    # shellcheck disable=SC2016 # job.sh expands it.
    BENCH_PROGRAM=$root setsid sh "$job/job.sh" "$job" "${2:-sh \"\$BENCH_PROGRAM/scripts/bench\"}" \
        </dev/null >"$job/log" 2>&1 &
}

# follow SECONDS: waits for the job. It then tells how it ended, or else how far it has come.
follow() {
    if ! has_ended "$1"; then
        tell running "$(tail -n 1 "$job/log")"
        return
    fi
    tell ended "$(content "$job/ending")"
    [ -f "$job/log" ] || return 0
    [ "$(content "$job/boot")" = "$(content /proc/sys/kernel/random/boot_id)" ] || tell rebooted
    tell doctor "$(content "$job/doctor.json" | tail -n 1)"
    tail -n 12 "$job/log" | cut -c 1-1000 | sed 's/^/bench log /'
    echo
    if [ -e "$job/run/summary.json" ]; then
        # A step that an earlier controller left waiting wakes now too, so each packs on its own.
        if ! tar -cf "$job/run.tar.$$" -C "$job/run" .; then
            rm -f "$job/run.tar.$$" # It may have taken the last of the disk.
            exit 1
        fi
        mv "$job/run.tar.$$" "$job/run.tar" || exit
        tell packed "$job/run.tar"
    fi
}

# stop ATTEMPT: has the job save what it has measured and end. That attempt cannot start later.
stop() {
    [ -d "$job" ] || return 0
    printf '%s\n' "$1" >"$job/attempt"
    # A job that is being launched holds its lock before it has said which group it leads.
    until has_ended 0 || kill -s TERM -- "-$(content "$job/group")" 2>/dev/null; do
        sleep 1
    done
}

# forget: removes the job, whose run the controller has saved.
forget() {
    if has_ended 0; then
        rm -rf "$job"
    fi
}

"$step" "$@"
