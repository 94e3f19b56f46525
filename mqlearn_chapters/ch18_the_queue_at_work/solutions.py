"""Solutions for chapter 18."""


def requeue_a_few_times(app, r, most):
    for message, receipt in app.storage.dlq_items(receipts=True):
        # A receipt names one claim, so count by the job's id, which stays the same.
        job_id = app.deserialize_task(message).id
        if int(r.hget("requeued", job_id) or 0) < most:
            r.hincrby("requeued", job_id)
            app.storage.dlq_requeue(receipt=receipt)


def rescue(queue):
    failed, rescued = queue.failed_job_registry, 0
    for job_id in failed.get_job_ids():
        job = queue.fetch_job(job_id)
        if job and not job.latest_result().exc_string.startswith("Traceback"):
            failed.requeue(job)
            rescued += 1
    return rescued


def add_points(r, order, points):
    # One script, so that no crash can come between the key and the points.
    script = """
    if redis.call('SET', KEYS[1], 1, 'NX', 'EX', ARGV[2]) then
      redis.call('INCRBY', KEYS[2], ARGV[1])
    end
    """
    r.eval(script, 2, f"seen:{order}", "points", points, 10 * 24 * 3600)


def risks(settings, seconds):
    if not settings.get("task_acks_late"):
        return {"lost in a crash"}
    timeout = settings.get("broker_transport_options", {}).get("visibility_timeout", 3600)
    if seconds > timeout:
        return {"repeated after a crash", "repeated with no crash"}
    return {"repeated after a crash"}
