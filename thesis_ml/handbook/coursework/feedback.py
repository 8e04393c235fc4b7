"""The feedback page. It omits outputs and tracebacks, which could reveal hidden tests."""

from jinja2 import Environment

FEEDBACK_TEMPLATE = Environment(autoescape=True, trim_blocks=True).from_string("""\
<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>{{ record.assignment }}: feedback for {{ record.student }}</title>
<style>
  body { font: 16px/1.5 sans-serif; max-width: 52rem; margin: 2rem auto; padding: 0 1rem }
  table { border-collapse: collapse; width: 100% }
  th, td { text-align: left; vertical-align: top; padding: .3rem .6rem; border-top: 1px solid #ccc }
  td:nth-child(-n+2) { white-space: nowrap }
  pre { background: #f4f4f4; padding: .6rem; overflow-x: auto }
</style>
<h1>{{ record.assignment }}: feedback for {{ record.student }}</h1>
<p><strong>{{ "%g" % totals.total }} of {{ "%g" % totals.max_points }} points</strong>
{%- if totals.awaiting_points %}, with {{ "%g" % totals.awaiting_points }} {{ pending_status }}
{%- endif %}. Graded file: {{ record.file }}</p>
{% if record.report.notes %}
<ul>{% for note in record.report.notes %}<li>{{ note }}</li>{% endfor %}</ul>
{% endif %}
<table>
<tr><th>Task</th><th>Points</th><th>Details</th></tr>
{% for grade in grades %}
<tr><td>{{ grade.grade_id }}</td>
<td>{{ "?" if grade.score is none else "%g" % grade.score }} / {{ "%g" % grade.max_score }}</td>
<td>{% if grade.score is none %}This answer is {{ pending_status }}.
{% elif grade.is_manual %}Graded by the instructor.
{% else %}{{ grade.reason }}{% endif %}</td></tr>
{% endfor %}
</table>
{% for grade_id, comment in comments.items() %}
<h2>Instructor's comment on {{ grade_id }}</h2><p style="white-space: pre-wrap">{{ comment }}</p>
{% endfor %}
{% for grade_id, lines in hidden_tests.items() if lines %}
<h2>Hidden tests of {{ grade_id }}</h2><pre>{{ lines | join("\\n") }}</pre>
{% endfor %}
</html>
""")
