"""The fields of the ODMAP protocol that a run cannot fill in, or can only draft."""

from typing import Literal

from nichecraft.settings import Settings


class Answers(Settings):
    """Your answers for the ODMAP protocol. Separate the items of a list with semicolons."""

    study_title: str | None = None
    """The study's title."""
    authors: str | None = None
    """Each as First Last."""
    contact: str | None = None
    """An email address."""
    study_link: str | None = None
    """A DOI or web address."""
    objective: (
        Literal["Inference and explanation", "Mapping and interpolation", "Forecast and transfer"]
        | None
    ) = None
    """By default a forecast if there are scenarios, and otherwise mapping."""
    location: str | None = None
    """The study region, in words."""
    temporal_extent: str | None = None
    """The study period; by default the years of the records."""
    temporal_resolution: str | None = None
    """The time step of the analysis."""
    boundary: str | None = None
    """rectangle, natural or political."""
    observation_type: str | None = None
    """Such as citizen science, field survey or standardised monitoring data."""
    predictor_types: str | None = None
    """Such as climatic, topographic, edaphic or habitat."""
    hypotheses: str | None = None
    """How you expect the species to depend on its environment."""
    assumptions: str | None = None
    """Such as that the species is at equilibrium with its environment."""
    model_complexity: str | None = None
    """Why these settings suit the question."""
    code_availability: str | None = None
    """Where the study file and any code can be had."""
    data_availability: str | None = None
    """Where the data can be had."""
    taxonomic_reference: str | None = None
    """The checklist that the names follow."""
    ecological_level: str | None = None
    """individuals, populations, species or communities."""
    record_sources: str | None = None
    """Where the records come from, with a DOI and the date of access."""
    sampling_design: str | None = None
    """How the records were collected."""
    absence_data: str | None = None
    """How any absences were established."""
    test_data: str | None = None
    """Any independent data."""
    predictor_sources: str | None = None
    """Where the predictors come from."""
    predictor_period: str | None = None
    """The years that the predictors describe."""
    predictor_time_step: str | None = None
    """The predictors' temporal resolution."""
    predictor_errors: str | None = None
    """Known errors and biases of the predictors."""
    transfer_sources: str | None = None
    """Where the scenarios' layers come from."""
    transfer_period: str | None = None
    """The years that the scenarios describe."""
    transfer_time_step: str | None = None
    """The scenarios' temporal resolution."""
    scenarios: str | None = None
    """The climate models and pathways."""
    pre_selection: str | None = None
    """Why these predictors were considered."""
    spatial_autocorrelation: str | None = None
    """How it was examined in the residuals."""
    temporal_autocorrelation: str | None = None
    """How it was examined."""
    nested_data: str | None = None
    """How any nesting was handled."""
    response_shapes: str | None = None
    """Whether the response curves are plausible."""
    expert_judgement: str | None = None
    """Whether someone who knows the species has looked at the maps."""
