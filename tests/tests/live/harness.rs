//! Under a real MPI, and under ReFrame.

use profiler_tests::{Folded, Lab, rig};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/reframe");
/// Four ranks on two cores, as root, and over shared memory alone.
const MPI: &str = "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_plm=isolated";

fn assert_four_ranks(lab: &Lab, folder: &str) {
    let host = lab.run("uname -n");
    let expected: String = (0..4).map(|rank| format!("{}-{rank}.pb.gz\n", host.trim())).collect();
    assert_eq!(lab.run(&format!("ls -A {folder}")), expected);
    let stacks = Folded::parse(&lab.run(&format!("profctl folded {folder}")));
    assert!(stacks.only(|stack| stack.ends_with("main;integrate")).total() > 20, "{stacks:?}");
    let processes =
        lab.run(&format!("profctl top {folder} --focus integrate --by pid --format csv"));
    assert_eq!(processes.lines().count(), 1 + 4, "{processes}");
}

#[test]
fn ranks_without_a_home_write_a_file_each() {
    let lab = Lab::default();
    let said = lab.run(&format!(
        "{MPI}; mpicc -O2 -o pi {EXAMPLE}/src/pi.c
        mpirun -n 4 env -u HOME -u PROFILERD_STORE profilerd --sampler perf -o 'prof/%h-%q{{OMPI_COMM_WORLD_RANK}}.pb.gz' -- env HOME=$PWD ./pi"
    ));
    assert_eq!(said, "pi is 3.1415927\n");
    assert_four_ranks(&lab, "prof/");
}

#[test]
fn the_reframe_example_keeps_the_profiles_of_its_ranks() {
    let lab = Lab::default();
    let library = format!("{}/reframe", rig().display());
    lab.run(&format!(
        "{MPI}; cp -r {EXAMPLE}/. .
        HOME=$PWD PYTHONPATH={library} python3 {library}/bin/reframe -C settings.py -c check.py -S profiler=profilerd --run"
    ));
    assert_four_ranks(&lab, "output/local/mpi/mpi/Pi/prof");
}
