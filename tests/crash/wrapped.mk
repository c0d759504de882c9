# tests/unit/write/timer.c decides whether deferred records get their timer.
WRAPPED += bs_timer_set
# tests/unit/write/callbacks_test.c delays an announcement.
WRAPPED += bs_dataset_announce
