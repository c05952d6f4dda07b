"""usage: check.py MODEL PROPERTY exact|sound|floats"""

import sys

import stormpy

path, formula, mode = sys.argv[1:]
program = stormpy.parse_prism_program(path)
properties = stormpy.parse_properties(formula, program)
build = stormpy.build_sparse_exact_model if mode == "exact" else stormpy.build_model
model = build(program, properties)
environment = stormpy.Environment()
if mode == "sound":
    environment.solver_environment.set_force_sound()
result = stormpy.model_checking(model, properties[0], only_initial_states=True, environment=environment)
print("answer", float(result.at(model.initial_states[0])))
