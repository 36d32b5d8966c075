"""What a BMN was built for."""

from collections.abc import Sequence

from pipeline.bmn.grid import Grid, Layout
from pipeline.bmn.settings import Network, Settings
from pipeline.bmn.windows import scanning_layout
from pipeline.localizing.card import Blueprint, Card
from pipeline.localizing.kinds import find_kinds
from pipeline.segments import Segments


class BMNBlueprint(Blueprint):
    layout: Layout
    network: Network
    test_stride: int | None = None

    @classmethod
    def of(
        cls,
        settings: Settings,
        layout: Layout,
        width: int,
        classes: list[str],
        actions: Sequence[Segments] = (),
    ) -> "BMNBlueprint":
        """`actions` are each labelled video's, in steps."""
        named = settings.network.classes or len(classes) == 1
        return cls(
            kinds=find_kinds(actions, named) if settings.network.is_chain else (),
            width=width,
            classes=tuple(classes) if named else (),
            layout=scanning_layout(layout, settings.network.is_chain),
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
