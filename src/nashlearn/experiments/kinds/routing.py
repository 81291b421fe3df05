"""Route choice on a road network in the TNTP format."""

from pathlib import Path

from nashlearn.applications.routing.model import Routing
from nashlearn.experiments.kinds.section import GameSection


class Kind(GameSection):
    network: str
    trips: str
    toll_weight: float = 0.0
    distance_weight: float = 0.0
    cost_noise: float = 0.0
    routes: int = 8

    def model(self, folder: Path) -> Routing:
        options = self.model_dump(exclude={"network", "trips"})
        return Routing(folder / self.network, folder / self.trips, **options)
