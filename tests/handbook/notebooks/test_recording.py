import pandas as pd
import pytest

from thesis_ml.handbook import record


def test_record_rejects_unsupported_type():
    with pytest.raises(TypeError, match="Cannot record a DataFrame"):
        record(table=pd.DataFrame())
