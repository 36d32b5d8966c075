"""What a BMN was built for."""

from pipeline.bmn.grid import Grid, Layout
from pipeline.bmn.settings import Network, Settings
from pipeline.localizing.card import Blueprint, Card


class BMNBlueprint(Blueprint):
    layout: Layout
    network: Network
    test_stride: int | None = None

    @classmethod
    def of(
        cls, settings: Settings, layout: Layout, width: int, classes: list[str]
    ) -> "BMNBlueprint":
        return cls(
            width=width,
            classes=tuple(classes) if settings.network.classes or len(classes) == 1 else (),
            layout=layout,
            network=settings.network,
            test_stride=settings.windows.test_stride,
        )

    @property
    def grid(self) -> Grid:
        return Grid.of(self.layout, self.network)

    def step_frames(self, video_frames: int) -> float:
        return self.layout.step_frames(video_frames)


class BMNCard(Card):
    model: str = "bmn"
    blueprint: BMNBlueprint
