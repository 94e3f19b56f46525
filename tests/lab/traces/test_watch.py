from mqlearn import Broker, Client, Worker
from mqlearn.lab import wait_until, watch


def test_it_follows_depth_and_age(r, no_thread_left):
    broker = Broker(r)
    worker = Worker(broker)
    worker.task(lambda: None, name="charge")
    with watch(broker) as readings:
        Client(broker).send_many("charge", [(), ()])
        Client(broker).send("_refund $5")
        wait_until(lambda: any(stats["ready"] == 3 for stats in readings.copy().values()))
        worker.drain()
    depth, age = readings.plot().axes
    assert [text.get_text() for text in depth.get_legend().texts] == ["_refund $5", "charge"]
    refunds, charges = (list(line.get_ydata()) for line in depth.lines)
    assert (charges[0], max(charges), charges[-1], refunds[-1]) == (0, 2, 0, 1)
    refund_age, charge_age = (line.get_ydata()[-1] for line in age.lines)
    assert refund_age > charge_age == 0


def test_it_carries_on_after_an_outage(server):
    broker = Broker(server.url)
    server.kill()
    with watch(broker) as readings:
        assert not readings
        server.start()
        wait_until(lambda: readings)
    assert readings.plot()._repr_mimebundle_()["image/png"]
