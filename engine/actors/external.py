"""The user's own agent as the actor."""

from evogate.core.jobs import Job
from evogate.core.messages import ACT, Reply, Request
from evogate.core.options import ActorSettings
from evogate.core.values import canonical
from evogate.engine.actors.base import Actor
from evogate.engine.context import Opener, Opening
from evogate.engine.episode import CUT_OFF, Episode, Step, call_world, flaw_of, open_world
from evogate.envs.protocol import Environment, Observation, Task
from evogate.models.agent import AgentOutput
from evogate.models.calls import describe_offer
from evogate.models.protocol import Backbone


class AgentActor(Actor):
    """Gives the user's agent the very text that `export` prints, and never the task's answer."""

    def __init__(self, settings: ActorSettings, environment: Environment, backbone: Backbone) -> None:
        super().__init__(settings, environment, backbone, None)

    def check_fits(self, task: Task) -> None:
        """The agent's window is its own affair."""

    def play(self, opener: Opener, task: Task, seed: int) -> Job[Episode]:
        session = opener(Opening(task.id, task.input, task.type, seed, self.backbone.count, task.tools))
        given = {"id": task.id, "input": task.input, "type": task.type, "instruction": self.settings.instruction}
        guidance, fields = session.guidance(None), {"fields": task.parts} if task.parts else {}
        with open_world(self.environment, task, seed) as world:
            question = yield from call_world(world.reset)
            offer = describe_offer(guidance.offer(question.tools), question.calling) if question.tools else {}
            messages = self.prompts.question(guidance, canonical(given | fields | offer))
            reply: Reply = yield Request(messages, ACT, self.reply_tokens, question.choices, self.schema, seed=seed)
            outcome = AgentOutput.model_validate_json(reply.text)
            if outcome.score is not None:
                graded = Observation(score=outcome.score, expected=task.answer_text)
            elif reply.cut_off:
                graded = Observation(feedback=CUT_OFF)
            else:
                graded = yield from call_world(world.step, outcome.output)
        flaw = flaw_of(reply, graded) if outcome.score is None else None
        step = Step(observation=task.input, action=outcome.output, score=graded.score, flaw=flaw, answer=graded.answer)
        return Episode(
            task=task.id,
            type=task.type,
            steps=(step,),
            score=graded.score,
            feedback=outcome.feedback or graded.feedback,
            expected=graded.expected,
            measures=dict(graded.measures or {}),
            notes=session.notes(),
            trace=outcome.trace,
            tools=task.tools,
        )
