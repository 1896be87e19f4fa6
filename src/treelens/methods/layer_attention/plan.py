"""Its section and its jobs. They read a model's stored attention, and so have its sample and its layers."""

from dataclasses import replace

from treelens.config.fields import Languages, Models
from treelens.config.sections import InheritedInputKeys
from treelens.jobs.settings import ScoreSettings
from treelens.jobs.steps import SCORE_LIGHT
from treelens.methods.attention.config import AttentionDecodings
from treelens.methods.attention.plan import stored_attention
from treelens.planning.graph import folder_name
from treelens.planning.planner import Planner


class LayerAttentionSection(AttentionDecodings, InheritedInputKeys):
    models: Models
    languages: Languages = None


def plan(planner: Planner, section: LayerAttentionSection) -> None:
    for model in section.models:
        for language in planner.treebanks.languages(section.languages, "layer_attention.languages"):
            heads = stored_attention(planner, model, section, language, every_layer=False)
            system = replace(heads.settings.system, method="layer_attention")
            name = f"layer_attention/{planner.model(model).slug}/pretrained/{folder_name(language)}"
            settings = ScoreSettings(system, heads.settings.selection)
            planner.decode(planner.score(SCORE_LIGHT, name, settings, {"stored": heads.path}), section.decodings())
