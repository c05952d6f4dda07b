# Forty diseases and their symptoms, joined by noisy-or.
from holtzen import *

ill = [flip(0.02 + disease % 5 / 100) for disease in range(40)]
for symptom in range(60):
    causes = [(symptom * symptom + 7 * k * k + k * symptom) % 40 for k in range(6)]
    shown = flip(0.01) or any(ill[cause] and flip(0.6) for cause in causes)
    observe(shown == (symptom % 5 == 0))
