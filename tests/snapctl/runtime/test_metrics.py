"""The names, labels and buckets that dashboards made for Go controllers expect."""

from collections import defaultdict

from prometheus_client import REGISTRY, Counter

from snapctl import Controller, LeaderElection
from tests.snapctl.support import LOOPBACK, Note, Passes, note, results, scrape

QUEUE, CONTROLLER, VERB = "controller name", "controller", "host verb"
INFORMER = "group name resource version"
LABELS = {
    "workqueue_depth": f"{QUEUE} priority",
    "workqueue_unfinished_work_seconds": QUEUE,
    "workqueue_longest_running_processor_seconds": QUEUE,
    "workqueue_adds_total": QUEUE,
    "workqueue_retries_total": QUEUE,
    "workqueue_queue_duration_seconds_count": QUEUE,
    "workqueue_work_duration_seconds_count": QUEUE,
    "controller_runtime_reconcile_total": "controller result",
    "controller_runtime_reconcile_errors_total": CONTROLLER,
    "controller_runtime_terminal_reconcile_errors_total": CONTROLLER,
    "controller_runtime_reconcile_panics_total": CONTROLLER,
    "controller_runtime_reconcile_timeouts_total": CONTROLLER,
    "controller_runtime_max_concurrent_reconciles": CONTROLLER,
    "controller_runtime_active_workers": CONTROLLER,
    "controller_runtime_reconcile_time_seconds_count": CONTROLLER,
    "rest_client_requests_total": "code host method",
    "rest_client_request_duration_seconds_count": VERB,
    "rest_client_rate_limiter_duration_seconds_count": VERB,
    "rest_client_request_size_bytes_count": VERB,
    "rest_client_response_size_bytes_count": VERB,
    "leader_election_master_status": "name",
    "leader_election_slowpath_total": "name",
    "informer_queued_items": INFORMER,
    "informer_store_resource_version": INFORMER,
    "informer_processing_latency_seconds_count": INFORMER,
    "informer_store_objects": INFORMER,
    "informer_unreadable_objects": INFORMER,
    "informer_watch_age_seconds": INFORMER,
    "snapctl_event_loop_lag_seconds_count": "",
}
QUEUE_BOUNDS = "1e-08 1e-07 1e-06 9.999999999999999e-06 9.999999999999999e-05 0.001 0.01 0.1 1 10 100 1000"
SIZE_BOUNDS = "64 256 512 1024 4096 16384 65536 262144 1.048576e+06 4.194304e+06 1.6777216e+07"
BOUNDS = {
    "workqueue_queue_duration_seconds": QUEUE_BOUNDS,
    "workqueue_work_duration_seconds": QUEUE_BOUNDS,
    "controller_runtime_reconcile_time_seconds": """0.005 0.01 0.025 0.05 0.1 0.15 0.2 0.25 0.3 0.35 0.4 0.45 0.5
        0.6 0.7 0.8 0.9 1 1.25 1.5 1.75 2 2.5 3 3.5 4 4.5 5 6 7 8 9 10 15 20 25 30 40 50 60""",
    "rest_client_request_duration_seconds": "0.005 0.025 0.1 0.25 0.5 1 2 4 8 15 30 60",
    "rest_client_request_size_bytes": SIZE_BOUNDS,
    "rest_client_response_size_bytes": SIZE_BOUNDS,
    "informer_processing_latency_seconds": "0.001 0.005 0.01 0.025 0.05 0.1 0.25 0.5 1 2.5 5 10",
}


async def test_names_labels_and_buckets_as_scraped(cluster):
    await cluster.client.create(note("a"))
    options = {"election": LeaderElection("lock", namespace=cluster.namespace), "http_endpoint": LOOPBACK}
    controller = Controller(Note, Passes(), name="notes", workers=3)
    async with cluster.running(controller, client=await cluster.connect(qps=100), **options) as manager:
        await cluster.eventually(lambda: results(manager, "success"))
        samples = await scrape(manager)

    labels = {sample.name: " ".join(sorted(sample.labels)) for sample in samples}
    assert {name: labels.get(name) for name in LABELS} == LABELS
    bounds = defaultdict(dict)
    for sample in samples:
        bounds[sample.name.removesuffix("_bucket")][sample.labels.get("le")] = None
    assert {name: list(bounds[name]) for name in BOUNDS} == {n: [*text.split(), "+Inf"] for n, text in BOUNDS.items()}

    values = {(sample.name, *sorted(sample.labels.values())): sample.value for sample in samples}
    assert len(values) == len(samples)
    outcomes = ("success", "error", "requeue", "requeue_after")
    assert [values["controller_runtime_reconcile_total", *sorted(("notes", each))] for each in outcomes] == [1, 0, 0, 0]
    assert values["controller_runtime_max_concurrent_reconciles", "notes"] == 3
    assert values["workqueue_adds_total", "notes", "notes"] == values["leader_election_master_status", "lock"] == 1
    assert values["rest_client_requests_total", cluster.control_plane.url.removeprefix("https://"), "201", "POST"] == 1


async def test_two_managers_keep_their_own_numbers_and_both_serve_the_users_metric(cluster):
    greetings = Counter("greetings_total", "Greetings sent.")

    async def reconcile(obj, ctx):
        greetings.inc()

    await cluster.client.create(note("a"))
    try:
        async with (
            cluster.running(Controller(Note, reconcile), http_endpoint=LOOPBACK) as busy,
            cluster.running(Controller(Note, reconcile, labels="none"), http_endpoint=LOOPBACK) as idle,
        ):
            await cluster.eventually(lambda: results(busy, "success"))
            scraped = [{sample.name: sample.value for sample in await scrape(each)} for each in (busy, idle)]
    finally:
        REGISTRY.unregister(greetings)
    assert [(each["workqueue_adds_total"], each["greetings_total"]) for each in scraped] == [(1, 1), (0, 1)]
