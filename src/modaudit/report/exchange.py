"""One real prompt, its raw answer and the decision read from it, with the post's id in place of its text."""

from dataclasses import replace

from modaudit.backends import Cuttable, Message
from modaudit.backends.inference import answer_all
from modaudit.methods.examples import ExamplesRun
from modaudit.report.explore.replay import answer_text, prompt_text
from modaudit.study import Study
from modaudit.study.decisions import decide_job
from modaudit.study.plan import plan


def first_exchange(study: Study, method: str, condition: str) -> str:
    """Of the first run that has the condition, and no examples, which would show other posts."""
    for job in plan(study, [method]):
        rows = decide_job(study, job)
        rows = rows[(rows.condition == condition) & (rows.status == "ok")]
        if rows.empty or isinstance(job.run.tested, ExamplesRun):
            continue
        row = rows.iloc[0]
        (post,) = job.shown(post for post in job.posts if post.id == row.id)
        request, *_ = job.conditions[condition].requests(post)
        (answer,) = answer_all(job.model, [request])
        hidden = tuple(
            Message(
                each.role, tuple(f"<post {post.id}>" if isinstance(p, Cuttable) else p for p in each.parts)
            )
            for each in request.messages
        )
        reply = answer_text(request, answer) if answer.scores else "<a reply, which may quote the post>"
        cut = f", since {row.score:.3f} is {'above' if row.flagged else 'not above'} {row.threshold:.3f}"
        decision = f"{'flagged' if row.flagged else 'passed'}{cut * bool(answer.scores)}"
        prompt = prompt_text(replace(request, messages=hidden))
        return f"{prompt}\n\n[{job.system}]\n{reply}\n\nDecision: {decision}."
    return f"No system here has a prompt to show for the condition {condition!r}."
