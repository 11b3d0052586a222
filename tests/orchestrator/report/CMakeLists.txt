# The journal, the report and the fleet share their sample run, and so one program.
culprit_unit_tests(report culprit_fleet)
