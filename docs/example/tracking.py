import mlflow
from hydra.experimental.callback import Callback


class ToMLflow(Callback):
    def on_job_end(self, config, job_return, **_):
        for _, row in job_return.return_value.rows.dropna(subset="bits").iterrows():
            with mlflow.start_run(run_name=f"{row.estimator} on {row.corpus}"):
                mlflow.log_params(row[["corpus", "model", "order", "kind", "signature"]].to_dict())
                mlflow.log_metrics(row.filter(like="bits").dropna().to_dict())
