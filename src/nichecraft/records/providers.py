"""What is known of each provider's files, and of the names that people give to columns.

Column names are regular expressions for folded names (lower case, letters and digits only),
the most trusted first.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

_DEGREES = "(dd|dms|dec|decimal|deg|degrees?|decimaldegrees|wgs84|wgs|gps|4326)*"
_METRES = "(m|inmeters|inmetres|meters|metres)?"

COLUMNS: Mapping[str, str] = {
    "species": "species speciesname scientificname acceptedscientificname scientific sciname "
    "latinname binomial taxon taxonname spp? spid especie espece druh art commonname",
    "longitude": f"decimallongitude longitude {_DEGREES}(longitude|long?|lng)e?{_DEGREES} "
    f"longitud verbatimlongitude x (point|coords?|utm)?x(coord|coordinate|utm|m)?{_DEGREES} "
    "(utm)?eastings?m? utme",
    "latitude": f"decimallatitude latitude {_DEGREES}(latitude|lat)n?{_DEGREES} "
    f"latitud verbatimlatitude y (point|coords?|utm)?y(coord|coordinate|utm|m)?{_DEGREES} "
    "(utm)?northings?m? utmn",
    "geometry": "geometry wkt (the)?geom",
    "date": "eventdate date (observation|obs|collection|survey|sampling|record|start)date "
    "observedon (earliest)?date(collected|observed) datetime timestamp datum fecha",
    "year": "year yr",
    "month": "month",
    "day": "day",
    "observer": "recordedby observers? observer(id|name) collectors? recorders? observedby leg",
    "uncertainty": f"coordinateuncertaintyinmeters (coord|coordinate|positional|location|gps)?"
    f"(uncertainty|accuracy){_METRES} radius{_METRES}",
    "precision": "coordinateprecision",
    "footprint": "footprintwkt",
    "group": "group",
    "kingdom": "kingdom",
    "class": "class",
    "order": "order",
    "family": "family",
    "genus": "genus",
    "rank": "taxonrank",
    "establishment": "establishmentmeans",
    "degree": "degreeofestablishment",
    "country": "countrycode iso[23] country",
    "basis": "basisofrecord",
    "status": "occurrencestatus prab presence presenceabsence presabs present occ occurrence pa "
    "detected",
    "absence": "absence absent",
    "count": "individualcount organismquantity count abundance",
    "generalised": "datageneralizations",
    "withheld": "informationwithheld",
    "record_id": "gbifid occurrenceid recordid id",
    "dataset": "datasetkey datasetid",
    "license": "licen[sc]e",
    "issues": "issues?",
}

# Columns that hold Latin names and nothing else, so that a third word is surely not the species.
SCIENTIFIC_NAMES = "(accepted)?scientificname|druh"
UNNAMED_RESPONSES = "response|resp|y|status|observed|found|label|target|pres|pb|detection|outcome"

PRESENT = {"1", "true", "t", "yes", "y", "p", "x", "present", "presence", "detected", "presente"}
ABSENT = {"0", "false", "f", "no", "n", "a", "absent", "absence", "notdetected", "ausente"}
HIGHER_RANKS = (
    "(sub|super|infra|parv)?(domain|kingdom|phylum|division|class|order|family|tribe|genus|section)"
    "|spuh|slash|hybrid"
)
FOSSIL_BASES = "fossil(specimen)?"
CAPTIVE_BASES = "living(specimen)?"
CAPTIVE_ESTABLISHMENTS = "managed|captive|cultivated"
OBSCURING_WORDS = (
    r"(?i)uncertainty increased|obscur|(coordinate|locat|locality|position|lat).*"
    r"(generali[sz]|rounded|blurred|fuzz|randomi[sz])|generali[sz]ed (to|by)"
)
# Radii that georeferencing programs write when they know none.
FILL_RADII_M = (301.0, 999.0, 3036.0, 9999.0)
DOUBTFUL_ISSUES = {
    "provider_doubts_place": "COORDINATE_OUT_OF_RANGE|COORDINATE_INVALID|"
    "COUNTRY_COORDINATE_MISMATCH|PRESUMED_SWAPPED_COORDINATE|PRESUMED_NEGATED_L",
    "provider_doubts_name": "TAXON_MATCH_FUZZY|TAXON_MATCH_HIGHERRANK",
    "provider_doubts_date": "RECORDED_DATE_INVALID",
}
# In GBIF's simple downloads, the only sign that iNaturalist hid a place is a radius this wide.
INATURALIST_DATASET = "50c9509d-22c7-4a22-a47d-8c48425ef4a7"
INATURALIST_HIDDEN_M = (22_000, 32_000)


@dataclass(frozen=True)
class Provider:
    name: str
    signature: tuple[str, ...] = ()
    """Folded column names that, together, only this provider uses."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Names that are tried before the usual ones."""
    captive: str = ""
    """The folded values that mean captive in the column of that role."""
    never_quoted: bool = False
    crs: str | None = None
    legacy_encoding: str | None = None
    last_twin_wins: bool = False
    """Of two columns with one name, the later holds the interpreted values."""
    obscured_degrees: float = 0.0
    """The side of the cell within which an obscured place is scattered."""


PROVIDERS = (
    Provider("GBIF", ("gbifid",), never_quoted=True),
    Provider("GBIF", ("datasetkey", "taxonkey"), never_quoted=True),
    Provider(
        "eBird",
        ("samplingeventidentifier",),
        {
            "rank": "category",
            "captive": "exoticcode",
            "count": "observationcount",
            "record_id": "globaluniqueidentifier",
            "checklist": "samplingeventidentifier",
            "party": "groupidentifier",
            "complete": "allspeciesreported",
        },
        captive="x",
        never_quoted=True,
    ),
    Provider(
        "iNaturalist",
        ("observedon",),
        {
            "species": "taxonspeciesname scientificname",
            "observer": "userlogin userid username",
            "uncertainty": "publicpositionalaccuracy positionalaccuracy",
            "obscured": "coordinatesobscured",
            "captive": "captivecultivated",
            "kingdom": "taxonkingdomname",
            "class": "taxonclassname",
            "order": "taxonordername",
            "family": "taxonfamilyname",
            "country": "placecountryname",
        },
        captive="true|1",
        obscured_degrees=0.2,
    ),
    Provider(
        "Atlas of Living Australia",
        ("dataresourceuid",),
        {"dataset": "dataresourceuid", "record_id": "recordid"},
        last_twin_wins=True,
    ),
    Provider("OBIS", ("aphiaid", "datasetid"), {"record_id": "id", "year": "dateyear"}),
    Provider(
        "NDOP",
        ("druh", "datumod"),
        {
            "species": "druh",
            "observer": "autor",
            "date": "datumod",
            "uncertainty": "cxpresnost presnost",
            "absence": "negativ",
            "group": "kattax",
            "record_id": "idnalez",
        },
        crs="EPSG:5514",
        legacy_encoding="cp1250",
    ),
)
UNKNOWN = Provider("")
