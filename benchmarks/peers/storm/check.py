"""usage: check.py MODEL PROPERTY exact|sound|floats"""

import sys

import stormpy

path, formula, mode = sys.argv[1:]
program = stormpy.parse_prism_program(path)
properties = stormpy.parse_properties(formula, program)
model = stormpy.build_model[stormpy.Rational if mode == "exact" else float](program, properties)
environment = {"floats": stormpy.Environment(), "sound": stormpy.environments.sound(), "exact": None}[mode]
result = stormpy.model_checking(model, properties[0], only_initial_states=True, environment=environment)
print("answer", float(result.get_value(model.initial_states[0])))
