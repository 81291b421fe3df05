"""The ready models' games in the same race, against gradients and projections written by hand for each."""

from benchmarks._timing import one_core, print_table


def main():
    one_core()
    import nashlearn as nl
    from benchmarks._models import charging, market, network, power_control, regression
    from benchmarks._workloads import race

    noise = nl.AbsoluteNoise(1.0)
    races = [
        ("market, 30 firms", market(30), 100, 5000),
        ("network, 5000 nodes", network(5000), 16, 1000),
        ("charging, 500 vehicles", charging(500), 1, 300),
        ("power control, 12 links x 8", power_control(12, 8), 100, 1000),
        ("regression, 500 rows x 20", regression(500, 20), 100, 500),
    ]
    print_table(race(*each, noise=noise) for each in races)
