"""A method and its agents. Neither keeps anything that changes on `self`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from fedorbit.agents.message import Message
from fedorbit.mission import Mission
from fedorbit.network.plan import Contact
from fedorbit.state import State, Weights
from fedorbit.training.aids import Aids

if TYPE_CHECKING:
    from fedorbit.agents.node import Node
    from fedorbit.training.learner import Learner


class Agent:
    """What a node does when something happens to it. A handler takes no simulated time."""

    def __init__(self, method: Any) -> None:
        self.method = method
        self.settings = method.settings
        self.mission: Mission = method.mission

    def first_state(self, weights: Weights) -> State:
        """`node.state` at launch, from the first weights that all nodes share."""
        return State(weights)

    def on_start(self, node: "Node") -> None:
        """At launch, or as soon after it as the node is up."""

    def on_contact(self, node: "Node", contact: Contact) -> None:
        """A link from this node has opened, by its plan or after a fault."""

    def on_message(self, node: "Node", message: Message) -> None:
        """A message has wholly arrived."""

    def on_undelivered(self, node: "Node", message: Message) -> None:
        """One of this node's messages has expired, or would have had to wait too long."""

    def train(self, state: State, learner: "Learner") -> State:
        """On a satellite, in the background: the work that `node.train` asks for."""
        return replace(state, model=learner.fit(state.model))

    def on_trained(self, node: "Node", state: State) -> None:
        """A training has ended, and `train` returned `state`."""

    def on_timer(self, node: "Node", name: str) -> None:
        """A timer has fired."""

    def on_restart(self, node: "Node") -> None:
        """The node is back from a crash, with its state and timers but not its training."""


class Method:
    """Names an agent for each role. With a relay's, the clients are planes; else satellites."""

    class Settings(Aids):
        """The keys that a scenario may set beside `strategy.name`."""

        clients: Literal["planes", "satellites"] = "planes"
        """Who holds a model of its own: each plane's relay, or each satellite. With no links
        between satellites, or no agent for relays, it is `satellites`."""

    satellite: ClassVar[type[Agent]] = Agent
    relay: ClassVar[type[Agent] | None] = None
    ground: ClassVar[type[Agent]] = Agent
    uses_backhaul = False
    """Whether `links.backhaul` joins every client to the ground at all times."""

    def __init__(self, settings: Any, mission: Mission) -> None:
        self.settings = settings
        self.mission = mission
        self.aids: Aids = settings

    def personal_model(self, orbit: State, ground: State) -> Weights:
        """The model that is scored and exported as a client's, from the state that it holds."""
        return orbit.model

    def ground_model(self, ground: State) -> Weights:
        """The model that is scored and exported as the ground's."""
        return ground.model

    def assumptions(self) -> list[str]:
        """What the method takes for granted, for the run's summary."""
        return []


def handles(agent: type[Agent], handler: str) -> bool:
    """Whether it has a handler of its own. A node with nothing to do gets no call."""
    return getattr(agent, handler) is not getattr(Agent, handler)
