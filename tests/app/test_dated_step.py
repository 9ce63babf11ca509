from nichecraft.app.forms import Form
from nichecraft.app.project import Project
from nichecraft.app.steps import step_called
from nichecraft.simulate import virtual_history


def test_dated_layers_can_take_the_place_of_the_others(project):
    virtual_history(20, 1, (2001, 2002)).write(project / "yearly")
    form = Form(opened := Project(project), step_called("predictors"))
    form.enter(form.entries | {"predictors": [], "dated": ["yearly"]})
    study = form.study()
    assert (study.predictors, study.dated) == ((), (project / "yearly",))
    assert opened.previewer.layers(study) == ["temperature"]
