"""Spark, in local mode on all cores: with_pyspark.py words|sort DIR."""

import sys

from pyspark.sql import SparkSession, functions
from serve import serve

SETTINGS = {
    "spark.driver.memory": "6g",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}


def main(query: str, directory: str) -> None:
    spark = SparkSession.builder.master("local[*]").config(map=SETTINGS).getOrCreate()
    spark.range(1_000_000).groupBy(functions.col("id") % 10).count().collect()

    def work(output: str) -> None:
        lines = spark.read.text(directory)
        if query == "words":
            counts = (
                lines.select(functions.explode(functions.split("value", " ")).alias("word")).groupBy("word").count()
            )
            counts.orderBy("word").select(functions.concat_ws("\t", "word", "count")).write.text(output)
        else:
            lines.orderBy("value").write.text(output)

    serve(work)


if __name__ == "__main__":
    main(*sys.argv[1:])
