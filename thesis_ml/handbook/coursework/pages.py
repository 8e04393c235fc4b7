"""The HTML templates of the instructor's reports. Students' text is escaped."""

from jinja2 import DictLoader, Environment

_BASE = """\
<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>{{ title }}</title>
<style>
  body { font: 16px/1.5 sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
  table { border-collapse: collapse; width: 100%; table-layout: fixed }
  th, td { text-align: left; vertical-align: top; padding: .3rem .6rem; border-top: 1px solid #ccc }
  pre { background: #f4f4f4; padding: .6rem; white-space: pre-wrap; overflow-wrap: anywhere }
  summary { cursor: pointer }
</style>
<h1>{{ title }}</h1>
{% block content %}{% endblock %}
</html>
"""
_SIMILARITY = """\
{% extends "base" %}{% block content %}
<p>Answers of {{ student_count }} students with a similarity of {{ threshold }} or more, ignoring
variable names, comments and the released text. <strong>Similarity is not proof of copying</strong>:
short correct answers are often alike. Rare answers and shared mistakes are stronger evidence.</p>
{% for heading, groups in sections.items() %}
<h2>{{ heading }}: {{ groups | length }}</h2>
{% if groups | length > max_pair_count %}
<p>These are the first {{ max_pair_count }}. The CSV file lists all.</p>
{% endif %}
{% for group in groups[:max_pair_count] %}
<details><summary>{{ group[0].first.author }} and {{ group[0].second.author }}:
{{ group | map(attribute="grade_id") | join(", ") }}</summary>
{% for match in group %}
<h3>{{ match.grade_id }}</h3>
<p>Similarity {{ "%.2f" % match.similarity }}. Students with such an answer:
{{ match.group_size }} of {{ student_count }}.</p>
<table><tr>{% for answer in (match.first, match.second) %}
<td>{{ answer.author }}<pre>{{ answer.source | truncate(5000) }}</pre></td>
{% endfor %}</tr></table>
{% endfor %}
</details>
{% endfor %}
{% endfor %}
{% endblock %}
"""
_SUMMARY = """\
{% extends "base" %}{% block content %}
<p>{{ overview }}</p>
<table>
<tr><th>Task, hardest first</th><th>Points</th><th>Mean score</th><th>Full points</th>
<th>Awaiting the instructor</th></tr>
{% for task in tasks %}
<tr><td>{{ task.grade_id }}</td><td>{{ "%g" % task.max_score }}</td>
<td>{% if task.mean_fraction is not none %}<meter value="{{ task.mean_fraction }}"></meter>
{{ "{:.0%}".format(task.mean_fraction) }}{% endif %}</td>
<td>{{ task.full_score_count }} of {{ task.graded_count }}</td>
<td>{{ task.pending_count }}</td></tr>
{% endfor %}
</table>
{% for task in tasks if task.reasons or task.wrong_answers %}
<h2>{{ task.grade_id }}</h2>
<ul>{% for reason, count in task.reasons %}<li>{{ count }} × {{ reason }}</li>{% endfor %}</ul>
{% for source, count in task.wrong_answers %}
<details{{ " open" if count > 1 }}><summary>Wrong answer of {{ count }}
student{{ "s" if count > 1 }}</summary><pre>{{ source | truncate(5000) }}</pre></details>
{% endfor %}
{% endfor %}
{% endblock %}
"""
_ENVIRONMENT = Environment(loader=DictLoader({"base": _BASE}), autoescape=True, trim_blocks=True)
SIMILARITY_TEMPLATE = _ENVIRONMENT.from_string(_SIMILARITY)
SUMMARY_TEMPLATE = _ENVIRONMENT.from_string(_SUMMARY)
