"""Enough of GBIF for `start`: one species, its records, and its class as density tiles."""

import json
from urllib.parse import parse_qs, urlparse

import numpy as np
import polars as pl
from layer_server import LayerServer
from tile_server import DensityMaps

NAME, SYNONYM = "Lacerta schreiberi", "Lacerta viridis schreiberi"
_LICENCES = [f"http://creativecommons.org/licenses/{by}/4.0/legalcode" for by in ("by", "by-nc")]
_LINE = {"KINGDOM": "Animalia", "CLASS": "Reptilia", "FAMILY": "Lacertidae", "SPECIES": NAME}


class OneSpecies:
    """Give it to a `LayerServer` as `others`. Both tables have longitude and latitude."""

    def __init__(self, records, group):
        self.records, self.maps, self.has_maps = records, DensityMaps({"Reptilia": group}), True

    @classmethod
    def made_up(cls):
        """A lizard of the cool north of Iberia, and one stray record in Australia."""
        places = np.random.default_rng(0).uniform([-8.5, 38], [-3, 43], (1500, 2)).round(4)
        group = pl.DataFrame(places, ["longitude", "latitude"])
        own = group.filter(pl.col("latitude") > 41, pl.col("longitude") < -5).head(120)
        return cls(
            pl.concat([own, pl.DataFrame([(140.1234, -30.1234)], own.schema, orient="row")]), group
        )

    def __call__(self, handler):
        address = urlparse(handler.path)
        asked = {name: values[0] for name, values in parse_qs(address.query).items()}
        if address.path == "/v1/occurrence/search":
            self.last_search = parse_qs(address.query)
        if address.path.startswith(self.maps.PATH) and self.has_maps:
            return self.maps.answer(handler)
        replies = {"/v2/species/match": self._match, "/v1/occurrence/search": self._search}
        if address.path not in replies:
            return LayerServer.reply(handler, 404, b"Not found")
        return LayerServer.reply(handler, 200, json.dumps(replies[address.path](asked)).encode())

    def _match(self, asked):
        if asked["scientificName"] not in (NAME, SYNONYM):
            return {"diagnostics": {"matchType": "NONE"}}
        usage = {"key": NAME, "canonicalName": NAME, "rank": "SPECIES"}
        line = [{"key": name, "name": name, "rank": rank} for rank, name in _LINE.items()]
        reply = {"usage": usage, "classification": line, "diagnostics": {"matchType": "EXACT"}}
        if asked["scientificName"] == SYNONYM:
            reply |= {"synonym": True, "acceptedUsage": usage, "usage": {"key": "old"}}
        return reply

    def _search(self, asked):
        first = int(asked["offset"])
        page = self.records.select("longitude", "latitude").slice(first, int(asked["limit"]))
        results = [
            {
                "key": number,
                "datasetKey": "00000000-0000-4000-8000-000000000001",
                "license": _LICENCES[number % 2],
                "species": NAME,
                "decimalLongitude": longitude,
                "decimalLatitude": latitude,
                "year": 1995 + number % 25,
                "basisOfRecord": "HUMAN_OBSERVATION",
            }
            for number, (longitude, latitude) in enumerate(page.rows(), start=first)
        ]
        return {"count": len(self.records), "results": results}
