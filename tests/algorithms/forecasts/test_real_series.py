import csv

import numpy as np
import pytest

from dbmine.interfaces.shell import main
from tests.conftest import records, shared


def test_m3_is_forecast_better_than_by_ets_and_theta_together(db):
    """The limits are those of the mean of statsforecast's AutoETS and DynamicOptimizedTheta."""
    db.connection.read_parquet(str(shared("data/series/m3.parquet"))).create("m3")
    errors = []
    for frequency, season, horizon in db.sql(
        "SELECT DISTINCT frequency, season_length, horizon FROM m3"
    ).fetchall():
        past = f"FROM m3 WHERE frequency = '{frequency}' AND NOT is_test"
        db.forecast(past, time="t", value="value", group_by="series", horizon=horizon, season=season).create(
            frequency
        )
        found = db.sql(f"""
            WITH moves AS (
                SELECT series, value - lag(value, {season}) OVER (PARTITION BY series ORDER BY t) AS d {past}
            ), units AS (SELECT series, avg(abs(d)) AS unit FROM moves GROUP BY series)
            SELECT avg(200 * abs(value - forecast) / (value + forecast)), avg(abs(value - forecast) / unit),
                avg((value BETWEEN lower AND upper)::INT)
            FROM {frequency} JOIN m3 USING (series) JOIN units USING (series)
            WHERE time = t GROUP BY series""").fetchall()
        assert 0.86 < np.mean(found, axis=0)[2] < 0.94, frequency
        errors += found
    smape, mase, _ = np.mean(errors, axis=0)
    assert len(errors) == 3003 and smape < 12.42 and mase < 1.338


def test_airline_passengers_from_the_shell(tmp_path):
    source, output = shared("data/saved/airline-passengers.csv"), tmp_path / "next.csv"
    main(["forecast", str(source), "--time", "Month", "--value", "Passengers", "--output", str(output)])
    rows = list(csv.DictReader(output.read_text().splitlines()))
    assert [row["time"] for row in rows] == [f"1961-{month:02}-01" for month in range(1, 13)]
    assert max(rows, key=lambda row: float(row["forecast"])) is rows[6]


def test_airline_passengers_of_1960_are_foreseen(db):
    source = shared("data/saved/airline-passengers.csv")
    (found,) = records(db.forecast(source, time="Month", value="Passengers", backtest=1))
    assert found["points"] == 12 and found["smape"] < 5 and found["skill"] > 0.5


@pytest.mark.parametrize(("grain", "horizon"), [("day", 14), ("hour", 48)])
def test_bike_rentals_beat_seasonal_naive(db, grain, horizon):
    file = shared("data/tables/bike_sharing.parquet")
    rides = f"SELECT date + INTERVAL (hour) HOUR AS t, rentals FROM '{file}'"
    (found,) = records(
        db.forecast(rides, time="t", value="rentals", grain=grain, horizon=horizon, backtest=12)
    )
    assert found["skill"] > 0 and found["coverage"] > 0.75
