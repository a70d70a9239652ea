#!/bin/sh
# Training on Open MPI, with all processes on this machine.
# shellcheck source=test/examples/support/common.sh
. "$(dirname "$0")/support/common.sh"

[ -x "$programs/data_parallel" ] || skip "it needs Open MPI"

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 TN_THREADS=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
export OMPI_MCA_plm_rsh_agent=false                  # there may be no ssh
export OMPI_MCA_btl_vader_single_copy_mechanism=none # containers forbid the others
export OMPI_MCA_ess_base_forward_signals=none        # or a paused job remarks on it
export OMPI_MCA_mpi_yield_when_idle=1

# run_in PROCESSES ARGUMENT...
run_in() {
    processes=$1
    shift
    capture timeout 300 mpirun -n "$processes" --host "localhost:$processes" --oversubscribe \
        --bind-to none "$programs/data_parallel" "$@"
}

follows_one_process() {
    printed "^processes $processes," && paste "$work/alone" "$work/out" |
        awk '$1 == "step" && $2 == $6 && ($4 - $8) ^ 2 < 1e-5 ^ 2 { agreed++ } END { exit agreed != 3 }'
}

make_data
run_in 2 --steps 10 --data "$data"
check "learns the tiny set" ended_with 'step  10  loss 0\.0[0-9]+'
finish_if_brief

run_in 1 --steps 30
check "learns in one process" ended_with 'step  30  loss 0\.[3-7][0-9]+'
cp "$work/out" "$work/alone"
for count in 2 3; do # three get uneven shares
    run_in $count --steps 30
    check "$count processes follow the losses of one" follows_one_process
done

run_in 2 --data "$work/none"
check "ends every process if the data is missing" failed_with "cannot open"
refuses_arguments "from 1 to 1000000, not '0'" --steps 0
finish
